/* A vector table, and code with call-frame information. */
    .section .vectors, "a"
    .dc.a stack_top, _start, _start

    .text
    .globl _start, halt
    .type _start, %function
#ifdef __thumb__
    .syntax unified
    .thumb
#endif
_start:
    .cfi_startproc
    bl main
halt:
    b halt
    .cfi_endproc
    .size _start, . - _start
