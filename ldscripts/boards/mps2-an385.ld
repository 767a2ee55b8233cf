/* Arm MPS2 with the AN385 image: Cortex-M3. */
MEMORY
{
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  RAM (rwx)  : ORIGIN = 0x20000000, LENGTH = 4M
}

INCLUDE cortex-m.ld
