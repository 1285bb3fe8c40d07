{ Keeps glibc's modules for the commonest character sets loaded. Indy opens and closes a converter for each string, and
  glibc would map and unmap a module each time, which stops every core for a TLB shootdown. }
unit Rtl.Libc.Iconv;
{%link-when unit iconvenc iconvenc_dyn}

{$include anoa.inc}

interface

implementation

uses
  Rtl.Libc.Imports;

initialization
  iconv_open('UTF-16', 'ISO-8859-1');
end.
