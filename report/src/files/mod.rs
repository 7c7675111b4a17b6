//! Results as HTML, Markdown and CSV.
