{ Compiler settings for every unit of Anoa. }

{$mode objfpc}
{$longstrings on}
{$modeswitch advancedrecords}
{$modeswitch nestedprocvars}
{$inline on}
{$writeableconst off}
{ Padding inside routines would cost over a kilobyte of each image. }
{$codealign jump=1}
{$codealign loop=1}
{ So would aligning constants more than their types ask. }
{$codealign constmin=1}

{$ifdef ANOA_DEBUG}
  {$rangechecks on}
  {$overflowchecks on}
  {$assertions on}
{$endif}
