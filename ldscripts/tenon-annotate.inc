/* Assembler macros that tell tenon's analyses what they cannot infer. They take no room in memory
   and keep nothing alive. Use `.include "tenon-annotate.inc"`, or tenon-annotate.h from a .S file. */

/* The indirect jump or call at the label `branch` goes only to `targets`. */
.macro tenon_jump_table branch, targets:vararg
    .set .Ltenon_count, 0
    .irp target, \targets
    .set .Ltenon_count, .Ltenon_count + 1
    .endr
    .pushsection .annotate.jump_table, "", %progbits
    .dc.a \branch, .Ltenon_count, \targets
    .popsection
.endm

/* These functions never return. They need not be defined. */
.macro tenon_noreturn functions:vararg
    .pushsection .annotate.noreturn, "", %progbits
    .dc.a \functions
    .popsection
.endm
