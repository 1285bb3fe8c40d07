# The first instructions of each core: from the hypervisor's hand-over to Pascal code in long mode.

.set CODE_64, 0x08
.set DATA, 0x10
.set CODE_32, 0x18

.set IMAGE_BASE, 0xffffffffc0000000  # until paging is on, this comes off every address
.set DIRECT_MAP_ENTRY, 273 * 8       # in the root table; see Kernel.Arch.Layout
.set IMAGE_ENTRY, 511 * 8

.set PRESENT_WRITABLE, 0x03
.set LARGE_PAGE, 0x80

.set CR0_BITS, 0x80010023     # paging, write protection, native x87 errors, monitor x87, protected mode
.set CR4_BITS, 0x620          # SSE exceptions, SSE, 64-bit page tables
.set EFER, 0xc0000080
.set EFER_BITS, 0x900         # no-execute, long mode

# Xen's PVH protocol: this note names a 32-bit entry, which gets the start information in ebx.
.section .note.pvh, "a", @note
.balign 4
.long 4, 4, 18
.asciz "Xen"
.long anoa_pvh_entry - IMAGE_BASE

.text
.code32
.globl anoa_pvh_entry
anoa_pvh_entry:
  # After a reset QEMU loads the image again, but for the segment that holds only zeroes.
  btsl $0, has_booted - IMAGE_BASE
  jnc 1f
  mov $anoa_kernel_zeroes_start - IMAGE_BASE, %edi
  mov $anoa_kernel_data_end - IMAGE_BASE, %ecx
  sub %edi, %ecx
  xor %eax, %eax
  cld
  rep stosb
  jmp anoa_pvh_entry
1:
  # Map the first 4 GiB where they lie and as the direct map, and the first of them again at IMAGE_BASE.
.irp root, anoa_root_table, start_up_root
  movl $directory_pointers - IMAGE_BASE + PRESENT_WRITABLE, \root - IMAGE_BASE
  movl $directory_pointers - IMAGE_BASE + PRESENT_WRITABLE, \root - IMAGE_BASE + DIRECT_MAP_ENTRY
  movl $image_pointers - IMAGE_BASE + PRESENT_WRITABLE, \root - IMAGE_BASE + IMAGE_ENTRY
.endr
.irp gib, 0, 1, 2, 3
  movl $directories - IMAGE_BASE + \gib * 4096 + PRESENT_WRITABLE, directory_pointers - IMAGE_BASE + \gib * 8
.endr
  movl $directories - IMAGE_BASE + PRESENT_WRITABLE, image_pointers - IMAGE_BASE + 511 * 8
  xor %ecx, %ecx
1:
  mov %ecx, %eax
  shl $21, %eax
  or $LARGE_PAGE + PRESENT_WRITABLE, %eax
  mov %eax, directories - IMAGE_BASE(, %ecx, 8)
  inc %ecx
  cmp $4 * 512, %ecx
  jne 1b
  lgdt segment_table_pointer - IMAGE_BASE
  mov $first_core - IMAGE_BASE, %esi

# Continues in the high half, at the code whose physical address is in esi.
enter_long_mode:
  mov $DATA, %eax
  mov %eax, %ds
  mov %eax, %es
  mov %eax, %ss
  mov $CR4_BITS, %eax
  mov %eax, %cr4
  mov $start_up_root - IMAGE_BASE, %eax
  mov %eax, %cr3
  mov $EFER, %ecx
  rdmsr
  or $EFER_BITS, %eax
  wrmsr
  mov $CR0_BITS, %eax
  mov %eax, %cr0
  ljmp $CODE_64, $1f - IMAGE_BASE
.code64
1:
  cld
  fninit
  xor %ebp, %ebp
  mov %esi, %esi              # the upper halves of the registers are undefined after the switch
  add $IMAGE_BASE, %rsi
  # The kernel's own root table loses the low addresses, which cores that start later still need to get this far.
  mov $anoa_root_table - IMAGE_BASE, %eax
  jmp *%rsi

first_core:
  mov %rax, %cr3
  mov $boot_stack_top, %rsp
  mov %ebx, %edi
  call anoa_boot

# The other cores wake in real mode, in a copy of these bytes below 1 MiB.
.code16
.globl anoa_trampoline, anoa_trampoline_end
anoa_trampoline:
  cli
  lgdtl %cs:segment_table_pointer - anoa_trampoline
  mov $1, %eax
  mov %eax, %cr0
  ljmpl $CODE_32, $1f - IMAGE_BASE
segment_table_pointer:
  .word 4 * 8 - 1
  .long segment_table - IMAGE_BASE
anoa_trampoline_end:
.code32
1:
  mov $other_core - IMAGE_BASE, %esi
  jmp enter_long_mode

# They all wake at once. Each draws a number, which gives it its stack; one that is too many halts.
.code64
other_core:
  mov %rax, %cr3
  mov $1, %edi
  lock xadd %edi, next_core_number
  cmp anoa_core_total, %edi
  jae 1f
  mov anoa_first_stacks(, %rdi, 8), %rsp
  call anoa_boot_other_core
1:
  hlt
  jmp 1b

.data
.balign 8
segment_table:
  .quad 0, 0x00af9b000000ffff, 0x00cf93000000ffff, 0x00cf9b000000ffff
next_core_number:
  .long 1

.bss
.balign 4096
.globl anoa_root_table
anoa_root_table:
  .skip 4096
start_up_root:
  .skip 4096
image_pointers:
  .skip 4096
directory_pointers:
  .skip 4096
directories:
  .skip 4 * 4096
  .skip 4 * 4096
boot_stack_top:
has_booted:
  .skip 4

.section .note.GNU-stack, "", @progbits
