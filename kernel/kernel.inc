{ Compiler settings for the kernel and the drivers, which use no managed type and raise no exception. }

{$include anoa.inc}
{$longstrings off}
{$implicitexceptions off}
{$iochecks off}
{$S-}
