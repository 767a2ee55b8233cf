/* BBC micro:bit v1: nRF51822, Cortex-M0, without a SoftDevice. */
MEMORY
{
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
  RAM (rwx)  : ORIGIN = 0x20000000, LENGTH = 16K
}

INCLUDE cortex-m.ld
