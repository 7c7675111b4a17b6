//! Finds the best of many configurations: all are screened, and the leaders measured afresh.

mod best;
mod compile;
mod screened;
mod screener;
mod screening;

pub use best::best;
pub use compile::refusals;
pub use screened::Screened;
pub use screening::Screening;
