//! Which heap cache each struct comes from.
