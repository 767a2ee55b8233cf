/* A Cortex-M layout of the usual kind. The board's addresses come from --defsym. */
MEMORY
{
  FLASH (rx) : ORIGIN = __flash, LENGTH = __flash_size
  RAM (rwx)  : ORIGIN = __ram, LENGTH = __ram_size
}

ENTRY(reset)
stack_top = ORIGIN(RAM) + LENGTH(RAM);

SECTIONS
{
  .vectors : { KEEP(*(.vectors)) } > FLASH

  .text :
  {
    *(.text .text.*)
    KEEP(*(.init))
    KEEP(*(.fini))
  } > FLASH

  .rodata : ALIGN(4) { *(.rodata .rodata.*) } > FLASH
  .ARM.extab : { *(.ARM.extab*) } > FLASH

  .ARM.exidx :
  {
    __exidx_start = .;
    *(.ARM.exidx*)
    __exidx_end = .;
  } > FLASH

  .init_array : ALIGN(4)
  {
    PROVIDE_HIDDEN(__preinit_array_start = .);
    KEEP(*(.preinit_array))
    PROVIDE_HIDDEN(__preinit_array_end = .);
    PROVIDE_HIDDEN(__init_array_start = .);
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
    KEEP(*(.init_array))
    PROVIDE_HIDDEN(__init_array_end = .);
  } > FLASH

  .fini_array :
  {
    PROVIDE_HIDDEN(__fini_array_start = .);
    KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*) .fini_array))
    PROVIDE_HIDDEN(__fini_array_end = .);
  } > FLASH

  .data : ALIGN(8)
  {
    data_start = .;
    *(.ramfunc)
    *(.data .data.*)
    . = ALIGN(4);
    data_end = .;
  } > RAM AT> FLASH
  data_source = LOADADDR(.data);

  .bss (NOLOAD) : ALIGN(8)
  {
    __bss_start__ = .;
    *(.bss .bss.* COMMON)
    . = ALIGN(8);
    __bss_end__ = .;
  } > RAM

  PROVIDE(end = .);
  PROVIDE(__end__ = .);
  ASSERT(. + 2K <= stack_top, "no room for the stack")
}
