//! What stands around a chart.

use kernmark_core::text::printable;
use maud::{Markup, html};

/// `drawing` is absent where every value is zero.
pub fn figure(title: &str, drawing: Option<Markup>) -> Markup {
    let drawing =
        drawing.unwrap_or_else(|| html! { p.soft { "It has no value but zero to draw." } });
    html! { figure { figcaption { (printable(title)) } (drawing) } }
}
