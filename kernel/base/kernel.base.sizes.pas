{ Units of memory, and the arithmetic of sizes and addresses. }
unit Kernel.Base.Sizes;

{$include kernel.inc}

interface

const
  KiB = 1024;
  MiB = 1024 * KiB;
  GiB = Int64(1024) * MiB;
  TiB = 1024 * GiB;

  CacheLineSize = 64;
  PageSize = 4 * KiB;
  LargePageSize = 2 * MiB;

function Min(A, B: Int64): Int64; inline;
function Max(A, B: Int64): Int64; inline;
function PagesFor(Bytes: SizeInt): SizeInt; inline;
{ Alignment is a power of two. }
function RoundDown(Address, Alignment: PtrUInt): PtrUInt; inline;
function RoundUp(Address, Alignment: PtrUInt): PtrUInt; inline;

implementation

function Min(A, B: Int64): Int64;
begin
  if A < B then
    Result := A
  else
    Result := B;
end;

function Max(A, B: Int64): Int64;
begin
  if A > B then
    Result := A
  else
    Result := B;
end;

function PagesFor(Bytes: SizeInt): SizeInt;
begin
  Result := SizeUInt(Bytes + PageSize - 1) div PageSize;
end;

function RoundDown(Address, Alignment: PtrUInt): PtrUInt;
begin
  Result := Address and not (Alignment - 1);
end;

function RoundUp(Address, Alignment: PtrUInt): PtrUInt;
begin
  Result := (Address + (Alignment - 1)) and not (Alignment - 1);
end;

end.
