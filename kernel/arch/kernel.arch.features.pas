{ What the processor and the hypervisor offer beyond plain x86-64. All cores are taken to be alike. }
unit Kernel.Arch.Features;

{$include kernel.inc}

interface

type
  TFeature = (
    HasGlobalPages, HasPcid, HasX2Apic, HasTscDeadline, HasAvx,
    { KVM's own (Linux, Documentation/virt/kvm/x86/cpuid.rst). }
    HasKvmClock, HasStableKvmClock, HasParavirtualEoi,
    { QEMU translates the instructions. }
    IsEmulated);

var
  Features: set of TFeature;

procedure DetectFeatures;

implementation

uses
  Kernel.Arch.Cpu;

const
  HypervisorLeaf = $40000000;

procedure Note(Feature: TFeature; Register, Bits: DWord);
begin
  if Register and Bits = Bits then
    Include(Features, Feature);
end;

procedure DetectKvm(Leaf: DWord);
const
  KvmSignature = $4B4D564B;
var
  Offered: DWord;
begin
  if Identify(Leaf).Ebx <> KvmSignature then
    Exit;
  Offered := Identify(Leaf + 1).Eax;
  Note(HasKvmClock, Offered, 1 shl 3);
  Note(HasParavirtualEoi, Offered, 1 shl 6);
  Note(HasStableKvmClock, Offered, 1 shl 24);
end;

procedure DetectFeatures;
const
  Xsave = 1 shl 26;
  TcgSignature = $54474354;
var
  Basic: TCpuIdentity;
begin
  Basic := Identify(1);
  Note(HasGlobalPages, Basic.Edx, 1 shl 13);
  Note(HasPcid, Basic.Ecx, 1 shl 17);
  Note(HasX2Apic, Basic.Ecx, 1 shl 21);
  Note(HasTscDeadline, Basic.Ecx, 1 shl 24);
  Note(HasAvx, Basic.Ecx, 1 shl 28 or Xsave);
  if Identify(HypervisorLeaf).Ebx = TcgSignature then
    Include(Features, IsEmulated);
  DetectKvm(HypervisorLeaf);
  { Where KVM also poses as Hyper-V, its own leaves come second. }
  DetectKvm(HypervisorLeaf + $100);
end;

end.
