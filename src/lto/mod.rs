//! Link-time optimisation through the linker-plugin interface.
