/* STM32F405RG, as on the Netduino Plus 2 and the pyboard: Cortex-M4F. Core-coupled RAM is not used. */
MEMORY
{
  FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 1M
  RAM (rwx)  : ORIGIN = 0x20000000, LENGTH = 128K
}

INCLUDE cortex-m.ld
