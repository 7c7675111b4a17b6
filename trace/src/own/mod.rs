//! kernmark's own two formats, as far as their writers and readers must agree.

pub(crate) mod csv;
pub(crate) mod escape;
pub(crate) mod timeline;
