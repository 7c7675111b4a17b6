//! The table of devices' ceilings.
