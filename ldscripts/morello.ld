/* A Morello image in RAM. tenon uses this script for purecap objects when it is given no other.
   It starts where QEMU's `virt` board has memory; -Ttext-segment=ADDRESS moves it.

   The order is what matters. Every capability to code spans all read-only sections and the GOT,
   so those come first, and everything that the program writes comes after. Nothing here aligns
   or pads for bounds: tenon does that. */
ENTRY(_start)

SECTIONS
{
  . = SEGMENT_START("text-segment", 0x40200000);
  PROVIDE(__executable_start = .);

  .text : { KEEP(*(.text.start)) *(.text .text.*) }
  .init : { KEEP(*(SORT_NONE(.init))) }
  .fini : { KEEP(*(SORT_NONE(.fini))) }
  .iplt : { *(.plt) *(.iplt) }
  PROVIDE(_etext = .); PROVIDE(etext = .);

  .rodata : { *(.rodata .rodata.*) }
  .note.cheri : { *(.note.cheri) }
  .eh_frame_hdr : { *(.eh_frame_hdr) }
  .eh_frame : { KEEP(*(.eh_frame)) }
  .gcc_except_table : { INPUT_SECTION_FLAGS(!SHF_WRITE) *(.gcc_except_table .gcc_except_table.*) }

  /* What start-up code reads to make the capabilities. */
  .rela.dyn : { *(.rela.dyn .rela.got .rela.*data*) }
  .rela.iplt : { *(.rela.iplt) }
  __cap_relocs : { *(__cap_relocs) }

  /* What only start-up code writes, and other code loads relative to the program counter. */
  . = ALIGN(CONSTANT(MAXPAGESIZE));
  .got : {
    *(.got) *(.got.plt) *(.igot.plt)
    *(.data.rel.ro .data.rel.ro.* .pool)
    *(.gcc_except_table .gcc_except_table.*)
  }

  /* The PCC covers these too, if code reads them relative to the program counter. */
  .dynamic : { *(.dynamic) }
  .preinit_array : {
    PROVIDE_HIDDEN(__preinit_array_start = .);
    KEEP(*(.preinit_array))
    PROVIDE_HIDDEN(__preinit_array_end = .);
  }
  .init_array : {
    PROVIDE_HIDDEN(__init_array_start = .);
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array))
    PROVIDE_HIDDEN(__init_array_end = .);
  }
  .fini_array : {
    PROVIDE_HIDDEN(__fini_array_start = .);
    KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*))) KEEP(*(.fini_array))
    PROVIDE_HIDDEN(__fini_array_end = .);
  }
  .ctors : { KEEP(*(.ctors)) KEEP(*(SORT(.ctors.*))) }
  .dtors : { KEEP(*(.dtors)) KEEP(*(SORT(.dtors.*))) }

  /* The PCC ends here at the latest. */
  .data : { PROVIDE(__data_start = .); *(.data .data.*) }
  .tdata : { PROVIDE_HIDDEN(__tdata_start = .); *(.tdata .tdata.*) }
  .tbss : { *(.tbss .tbss.*) }
  PROVIDE(_edata = .); PROVIDE(edata = .);

  .bss : {
    PROVIDE(__bss_start = .); PROVIDE(__bss_start__ = .);
    *(.bss .bss.*) *(COMMON)
    PROVIDE(__bss_end = .); PROVIDE(__bss_end__ = .);
  }
  . = ALIGN(16);
  PROVIDE(_end = .); PROVIDE(end = .); PROVIDE(__end__ = .);

  /DISCARD/ : { *(.note.GNU-stack .gnu.lto_*) }
}
