# The way in for the syscall instruction of C code, which runs at ring 0 and stays on its own stack. It builds a
# TCallFrame (Kernel.Arch.SystemCalls). As on Linux, all registers are kept but rax, rcx and r11.

.set RED_ZONE, 128

.section .text.anoa_syscall, "ax"
.balign 16
.globl anoa_syscall_entry, anoa_syscall_child
.type anoa_syscall_entry, @function
anoa_syscall_entry:
  lea -RED_ZONE(%rsp), %rsp
  # The instruction has put the return address in rcx, and the flags in r11.
.irp register, rcx, r11, rbp, rbx, r12, r13, r14, r15, rax, r9, r8, r10, rdx, rsi, rdi
  push %\register
.endr
  mov %rsp, %rbp
  # These tables lead a backtrace from the kernel on into the C code that has called.
  .cfi_startproc
  .cfi_def_cfa rbp, RED_ZONE + 15 * 8
  .set slot, -RED_ZONE
.irp register, rip, rflags, rbp, rbx, r12, r13, r14, r15
  .set slot, slot - 8
  .cfi_offset \register, slot
.endr
  and $-16, %rsp
  sub $16 * 16, %rsp
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movaps %xmm\n, 16 * \n(%rsp)
.endr
  mov %rbp, %rdi
  call anoa_syscall
  # A TSignalCall. It is made from here, since C cannot unwind through Pascal's frames.
  test %rax, %rax
  jz 1f
  mov 8(%rax), %rdi
  mov 16(%rax), %rsi
  mov 24(%rax), %rdx
  call *(%rax)
1:
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movaps 16 * \n(%rsp), %xmm\n
.endr
  mov %rbp, %rsp
  .cfi_endproc
leave_frame:
.irp register, rdi, rsi, rdx, r10, r8, r9, rax, r15, r14, r13, r12, rbx, rbp
  pop %\register
.endr
  popfq
  pop %rcx
  lea RED_ZONE(%rsp), %rsp
  jmp *%rcx

# A new context starts here, with the frame above the word that ends backtraces.
anoa_syscall_child:
  pop %rax
  jmp leave_frame
.size anoa_syscall_entry, . - anoa_syscall_entry

# CallOnStack (Kernel.Arch.Context). Only its tables can lead a backtrace from one stack to the other.
.section .text.anoa_call_on_stack, "ax"
.balign 16
.globl anoa_call_on_stack
.type anoa_call_on_stack, @function
anoa_call_on_stack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register rbp
  and $-16, %rdi
  mov %rdi, %rsp
  mov %rdx, %rdi
  call *%rsi
  leave
  .cfi_def_cfa rsp, 8
  ret
  .cfi_endproc
.size anoa_call_on_stack, . - anoa_call_on_stack

.section .note.GNU-stack, "", @progbits
