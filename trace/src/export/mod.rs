//! Writes a trace for other programs, in forms that kernmark also reads back.

mod csv;
mod in_memory;
mod lanes;
mod on_disk;
mod perfetto;
mod sorter;
mod spans;

pub use self::on_disk::Export;
