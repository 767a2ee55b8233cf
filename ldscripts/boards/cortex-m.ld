/* The layout of a Cortex-M program that runs from flash. A board's script declares the regions
   FLASH and RAM and then includes this. It has the names that ST's, Nordic's and CMSIS's start-up
   files and newlib expect. --defsym=__stack_size=BYTES changes the room kept for the stack. */

ENTRY(Reset_Handler)

PROVIDE(__stack_size = 1K);
__StackTop = ORIGIN(RAM) + LENGTH(RAM);
__StackLimit = __StackTop - __stack_size;
PROVIDE(_estack = __StackTop);
PROVIDE(__stack = __StackTop);

SECTIONS
{
  .vectors : { KEEP(*(.vectors .isr_vector)) } > FLASH

  .text :
  {
    *(.text .text.*)
    KEEP(*(.init))
    KEEP(*(.fini))
  } > FLASH

  .rodata : { *(.rodata .rodata.*) } > FLASH
  .note.gnu.build-id : { KEEP(*(.note.gnu.build-id)) } > FLASH
  .ARM.extab : { *(.ARM.extab .ARM.extab.*) } > FLASH

  .ARM.exidx : ALIGN(4)
  {
    PROVIDE(__exidx_start = .);
    *(.ARM.exidx .ARM.exidx.*)
    PROVIDE(__exidx_end = .);
  } > FLASH

  /* Read-only, so that the segment of flash is not marked as writable. */
  .startup_tables (READONLY) : ALIGN(4)
  {
    PROVIDE_HIDDEN(__preinit_array_start = .);
    KEEP(*(.preinit_array))
    PROVIDE_HIDDEN(__preinit_array_end = .);
    PROVIDE_HIDDEN(__init_array_start = .);
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
    KEEP(*(.init_array))
    PROVIDE_HIDDEN(__init_array_end = .);
    PROVIDE_HIDDEN(__fini_array_start = .);
    KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*)))
    KEEP(*(.fini_array))
    PROVIDE_HIDDEN(__fini_array_end = .);

    /* CMSIS counts in words. */
    PROVIDE(__copy_table_start__ = .);
    LONG(LOADADDR(.data)) LONG(ADDR(.data)) LONG(SIZEOF(.data) / 4)
    PROVIDE(__copy_table_end__ = .);
    PROVIDE(__zero_table_start__ = .);
    LONG(ADDR(.bss)) LONG(SIZEOF(.bss) / 4)
    PROVIDE(__zero_table_end__ = .);
  } > FLASH

  /* Functions in .ramfunc are copied along with the data. */
  .data : ALIGN(8)
  {
    __data_start__ = .;
    *(.ramfunc .ramfunc.* .RamFunc .RamFunc.*)
    *(.data .data.*)
    . = ALIGN(4);
    __data_end__ = .;
  } > RAM AT> FLASH

  .bss (NOLOAD) : ALIGN(4)
  {
    __bss_start__ = .;
    *(.bss .bss.* COMMON)
    . = ALIGN(4);
    __bss_end__ = .;
  } > RAM

  /* Left alone by start-up code, so it outlasts a reset. The heap follows. */
  .noinit (NOLOAD) :
  {
    *(.noinit .noinit.*)
    . = ALIGN(8);
    __HeapBase = .;
  } > RAM
}

PROVIDE(_sidata = LOADADDR(.data));
PROVIDE(__etext = LOADADDR(.data));
PROVIDE(_sdata = __data_start__);
PROVIDE(_edata = __data_end__);
PROVIDE(_sbss = __bss_start__);
PROVIDE(_ebss = __bss_end__);
PROVIDE(end = __HeapBase);
PROVIDE(_end = __HeapBase);
PROVIDE(__end__ = __HeapBase);
PROVIDE(__HeapLimit = __StackLimit);
PROVIDE(_Min_Stack_Size = __stack_size);

ASSERT(__HeapBase <= __StackLimit, "RAM has no room left for the stack")
