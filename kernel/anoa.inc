{ Compiler settings for every unit of Anoa. }

{$mode objfpc}
{$longstrings on}
{$modeswitch advancedrecords}
{$modeswitch nestedprocvars}
{$inline on}
{$writeableconst off}

{$ifdef ANOA_DEBUG}
  {$rangechecks on}
  {$overflowchecks on}
  {$assertions on}
{$endif}
