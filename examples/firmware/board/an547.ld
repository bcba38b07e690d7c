/* The memories of Arm's Corstone-300, as QEMU's mps3-an547 has them. QEMU loads each section where it belongs. */
MEMORY {
  ITCM (rx) : ORIGIN = 0x00000000, LENGTH = 512K
  DTCM (rw) : ORIGIN = 0x20000000, LENGTH = 512K
  SRAM (rw) : ORIGIN = 0x21000000, LENGTH = 4M
  FLASH (r) : ORIGIN = 0x28000000, LENGTH = 8M
}

ENTRY(start)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) } > ITCM
  .ARM.exidx : { *(.ARM.exidx*) } > ITCM
  .rodata : { *(.rodata*) } > FLASH
  .sram (NOLOAD) : { *(.bss.sram) } > SRAM
  .data : { *(.data*) } > DTCM
  .bss : { bss_start = .; *(.bss*) *(COMMON) bss_end = .; } > DTCM
  end = ALIGN(8); /* the heap of the C library's files */
  stack_top = ORIGIN(DTCM) + LENGTH(DTCM);
}
