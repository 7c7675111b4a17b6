//! Labelled lines over one axis. The labels are the page's own text, so they wrap and are never cut.

use kernmark_core::text::printable;
use maud::{Markup, html};

use super::frame::figure;
use super::scale::{Axis, Scale, spaced};

/// The pixels that the axis has on a phone.
const LEAST_WIDTH: f64 = 270.0;

/// The colour of a bar or a mark.
#[derive(Clone, Copy, Default)]
pub enum Tone {
    Plain,
    Loss,
    Gain,
    /// Between two plain bars that touch.
    Light,
    /// Neither a gain nor a loss.
    Neutral,
    #[default]
    Ink,
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Plain => "s0",
            Self::Loss => "s1",
            Self::Gain => "s2",
            Self::Light => "light",
            Self::Neutral => "s6",
            Self::Ink => "ink",
        }
    }
}

/// One line of a [`bands`] chart.
#[derive(Default)]
pub struct Band {
    pub name: String,
    /// What is drawn, in the words of its table.
    pub figure: String,
    /// What follows the figure, in a quiet colour.
    pub detail: Option<String>,
    /// A thin line.
    pub whisker: Option<[f64; 2]>,
    pub bars: Vec<([f64; 2], Tone)>,
    pub mark: Option<f64>,
    /// Of the mark.
    pub tone: Tone,
}

impl Band {
    fn values(&self) -> impl Iterator<Item = f64> {
        let ends = self.bars.iter().map(|bar| bar.0).chain(self.whisker);
        ends.flatten().chain(self.mark)
    }
}

/// `guide` is a value to draw a line at.
pub fn bands(title: &str, x: Axis<'_>, guide: Option<f64>, all: &[Band]) -> Markup {
    let draw = |scale: Scale| {
        let ticks = spaced(scale.round_ticks(5), LEAST_WIDTH);
        html! { .bands {
            @for band in all { .band {
                p {
                    span.name { (printable(&band.name)) } ": " span.value { (printable(&band.figure)) }
                    @if let Some(detail) = &band.detail { " " span.soft { "(" (printable(detail)) ")" } }
                }
                svg {
                    @for tick in &ticks { (upright("grid", tick.share)) }
                    @if let Some(at) = guide { (upright("guide", scale.share(at))) }
                    (shapes(band, &scale))
                }
            } }
            .ticks { @for tick in &ticks { span style={ "left:" (percent(tick.share)) } { (tick.text) } } }
            p.title { (x.0) @if scale.is_log { " (logarithmic)" } }
        } }
    };
    figure(title, Scale::new(x, all.iter().flat_map(Band::values).chain(guide)).map(draw))
}

fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

fn upright(class: &str, share: f64) -> Markup {
    html! { line class=(class) x1=(percent(share)) x2=(percent(share)) y2="100%" {} }
}

fn shapes(band: &Band, scale: &Scale) -> Markup {
    let at = |value| percent(scale.share(value));
    html! {
        @if let Some([low, high]) = band.whisker { line.whisker x1=(at(low)) x2=(at(high)) y1="50%" y2="50%" {} }
        @for &([from, to], tone) in &band.bars {
            // A bar with no width would not be drawn at all.
            @let width = (scale.share(to) - scale.share(from)).abs().max(0.003);
            rect class=(tone.class()) x=(at(from.min(to))) width=(percent(width)) y="15%" height="70%" {}
        }
        @if let Some(mark) = band.mark { circle class=(band.tone.class()) cx=(at(mark)) cy="50%" r="4" {} }
    }
}
