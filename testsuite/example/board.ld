/* A small Cortex-M3. It fits QEMU's mps2-an385. */
MEMORY
{
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 16K
  RAM (rwx)  : ORIGIN = 0x20000000, LENGTH = 4K
}

ENTRY(reset)

SECTIONS
{
  .text :
  {
    KEEP(*(.vectors))
    *(.text .text.*)
    *(.rodata .rodata.*)
    . = ALIGN(4);
  } > FLASH

  .data :
  {
    data_start = .;
    *(.data .data.*)
    . = ALIGN(4);
    data_end = .;
  } > RAM AT> FLASH
  data_source = LOADADDR(.data);

  .bss (NOLOAD) :
  {
    bss_start = .;
    *(.bss .bss.*)
    . = ALIGN(4);
    bss_end = .;
  } > RAM

  .stack (NOLOAD) : ALIGN(8)
  {
    . += 1K;
    stack_top = .;
  } > RAM
}
