/* Most of the script language. */
MEMORY
{
  FLASH (rx) : ORIGIN = 0x04000000, LENGTH = 64K
  GATES (rx) : ORIGIN = 0x04010000, LENGTH = 1K
  RAM (rw!x) : ORIGIN = 0x20000000, LENGTH = 64K
}
REGION_ALIAS("CODE", FLASH)
ENTRY(_start)
EXTERN(name twin)
stack_size = DEFINED(stack_size) ? stack_size : 0x400;
stack_top = ORIGIN(RAM) + LENGTH(RAM);

SECTIONS
{
  .vectors : { image_start = .; KEEP(*(.vectors)) . = ALIGN(64); } > CODE =0xffffffff
  .text : ALIGN(4) { *(EXCLUDE_FILE(*library.a:*) .text .text.*) *library.a:(SORT(.text*)) } > CODE
  .rodata : SUBALIGN(8) { *(SORT_BY_ALIGNMENT(.rodata*)) FILL(0x55) BYTE(1) . += 3; } > CODE
  .ARM.extab : { *(.ARM.extab* .gcc_except_table*) } > CODE
  .ARM.exidx : { PROVIDE_HIDDEN(__exidx_start = .); *(.ARM.exidx*) } > CODE
  .eh_frame : ONLY_IF_RO { KEEP(*(.eh_frame)) } > CODE
  .init_array : { KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) } > CODE
  .table : { image_end = .; sum = .; LONG(0) LONG(LOADADDR(.data)) QUAD(SIZEOF(.data) / 4) } > CODE
  .gnu.sgstubs : ALIGN(32) { *(.gnu.sgstubs*) } > GATES
  .data : ALIGN_WITH_INPUT { *(.ramfunc) *(.data .data.*) *(.got .got.*) } > RAM AT> FLASH
  .tdata : { *(.tdata*) } > RAM AT> FLASH
  .tbss : { *(.tbss*) } > RAM
  .bss (NOLOAD) : { *(.bss*) *(COMMON) . = MAX(., 16) + stack_size; } > RAM
  OVERLAY 0x30000000 : AT(0x04020000) { .one { SHORT(1) } .two { LONG(ADDR(.bss) >> 2) } }
  /DISCARD/ : { *(.comment) }
  ASSERT(ADDR(.bss) + SIZEOF(.bss) <= stack_top, "no room for the stack")
}
