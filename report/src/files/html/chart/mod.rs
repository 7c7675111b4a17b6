//! Two kinds of chart. Their colours are classes, which the page's style gives a light and a dark theme.

mod bands;
mod frame;
mod labels;
mod plot;
mod scale;

pub use self::bands::{Band, Tone, bands};
pub use self::plot::{Point, Series, plot};
pub use self::scale::Axis;
