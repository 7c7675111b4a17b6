//! Lines and marks between two axes.

use kernmark_core::text::printable;
use maud::{Markup, html};

use super::frame::figure;
use super::labels::{Area, Labels};
use super::scale::{Axis, Scale, spaced};

/// A plot is scaled to its window, and at this width its text stays over 9 px on a phone.
const VIEW: &str = "0 0 400 280";
const FRAME: Area = [78.0, 6.0, 376.0, 238.0];

/// Past so many marks, only their tooltips name them.
const MOST_LABELLED: usize = 30;

/// page.css has a class for each. Their number and that of the shapes have no common factor.
const COLOURS: usize = 7;

/// Each shape as a legend shows it, and as a path from its middle.
const SHAPES: [(char, &str); 4] = [
    ('●', "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0z"),
    ('▲', "m0-5l4.5 8h-9z"),
    ('■', "m-3.5-3.5h7v7h-7z"),
    ('◆', "m0-5l5 5l-5 5l-5-5z"),
];

/// What is said of one point.
#[derive(Clone, Default)]
pub struct Point {
    /// It stands beside the mark where there is room.
    pub label: String,
    /// What its tooltip says after the series' name. Without this, the axes say it.
    pub figures: Option<String>,
    /// Whether its place is only a stand-in for a figure that is not known.
    pub is_hollow: bool,
}

#[derive(Default)]
pub struct Series {
    /// Where it is empty, the series is a guide in a quiet colour.
    pub name: String,
    pub points: Vec<(f64, f64)>,
    /// For each of `points`, or for none.
    pub notes: Vec<Point>,
    pub has_line: bool,
    pub has_marks: bool,
    /// What stands at the first point of a guide.
    pub caption: String,
}

impl Series {
    /// A guide at `x`, as tall as the points of the others.
    pub fn upright(x: f64, others: &[Self]) -> Self {
        let heights = others.iter().flat_map(|series| &series.points).map(|point| point.1);
        let ends = [heights.clone().reduce(f64::max), heights.reduce(f64::min)];
        let points = ends.into_iter().flatten().map(|y| (x, y)).collect();
        Self { points, ..Self::default() }
    }

    /// A line has at least one mark, so that it is known by more than its colour.
    fn marks(&self) -> impl Iterator<Item = ((f64, f64), Point)> {
        let unmarked = if self.has_marks { 0 } else { self.points.len().saturating_sub(1) };
        let all = self.points.iter().enumerate().skip(unmarked);
        all.map(|(index, at)| (*at, self.notes.get(index).cloned().unwrap_or_default()))
    }
}

pub fn plot(title: &str, x: Axis<'_>, y: Axis<'_>, all: &[Series]) -> Markup {
    figure(title, Plot::new(x, y, all).map(|plot| plot.draw(title)))
}

struct Plot<'a> {
    x: Axis<'a>,
    y: Axis<'a>,
    across: Scale,
    up: Scale,
    guides: Vec<&'a Series>,
    named: Vec<&'a Series>,
}

impl<'a> Plot<'a> {
    fn new(x: Axis<'a>, y: Axis<'a>, all: &'a [Series]) -> Option<Self> {
        let points = || all.iter().flat_map(|series| &series.points);
        let mut across = Scale::new(x, points().map(|point| point.0))?;
        let mut up = Scale::new(y, points().map(|point| point.1))?;
        // With only one of them logarithmic, growth by a power would seem to level off.
        if across.is_log || up.is_log {
            across.prefer_log();
            up.prefer_log();
        }
        let (guides, named) = all.iter().partition(|series| series.name.is_empty());
        Some(Self { x, y, across, up, guides, named })
    }

    fn place(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (from_left(self.across.share(x)), from_bottom(self.up.share(y)))
    }

    fn draw(&self, title: &str) -> Markup {
        html! {
            svg.plot viewBox=(VIEW) role="img" aria-label=(printable(title)) {
                (self.axes())
                @for guide in &self.guides { polyline.guide points=(self.course(guide)) {} }
                @for (index, series) in self.named.iter().enumerate() { (self.series(index, series)) }
                (self.labels())
            }
            p.legend { @for (index, series) in self.named.iter().enumerate() {
                span { b class={ "s" (index % COLOURS) } { (SHAPES[index % SHAPES.len()].0) } " " span.name { (printable(&series.name)) } }
            } }
        }
    }

    fn axes(&self) -> Markup {
        let [left, top, right, bottom] = FRAME;
        let title = |axis: Axis<'_>, scale: &Scale| {
            printable(axis.0) + if scale.is_log { " (logarithmic)" } else { "" }
        };
        html! {
            @for tick in spaced(self.across.measured_ticks(5), right - left) {
                @let x = from_left(tick.share);
                path.grid d={ "M" (x) " " (top) "V" (bottom) } {}
                text.x x=(x) y=(bottom + 16.0) { (tick.text) }
            }
            @for tick in self.up.round_ticks(6) {
                @let y = from_bottom(tick.share);
                path.grid d={ "M" (left) " " (y) "H" (right) } {}
                text.y x=(left - 5.0) y=(y + 4.0) { (tick.text) }
            }
            path.axis d={ "M" (left) " " (top) "V" (bottom) "H" (right) } {}
            text x=((left + right) / 2.0) y=(bottom + 35.0) { (title(self.x, &self.across)) }
            text transform={ "translate(12 " ((top + bottom) / 2.0) ") rotate(-90)" } { (title(self.y, &self.up)) }
        }
    }

    fn course(&self, series: &Series) -> String {
        let places = series.points.iter().map(|point| self.place(*point));
        places.map(|(x, y)| format!("{x},{y}")).collect::<Vec<_>>().join(" ")
    }

    fn series(&self, index: usize, series: &Series) -> Markup {
        let (name, shape) = (printable(&series.name), SHAPES[index % SHAPES.len()].1);
        let by_axes =
            |(x, y)| format!("{} {}, {} {}", self.x.0, self.x.1(x), self.y.0, self.y.1(y));
        html! { g class={ "s" (index % COLOURS) } {
            @if series.has_line { polyline points=(self.course(series)) { title { (name) } } }
            @for (at, note) in series.marks() {
                @let (x, y) = self.place(at);
                path.mark.hollow[note.is_hollow] d={ "M" (x) " " (y) (shape) } {
                    title { (name) ": " (printable(&note.figures.unwrap_or_else(|| by_axes(at)))) }
                }
            }
        } }
    }

    /// The guides' captions, and then the points' labels where there are few.
    fn labels(&self) -> Markup {
        let mut marks: Vec<_> = self.named.iter().flat_map(|series| series.marks()).collect();
        if marks.len() > MOST_LABELLED {
            marks.clear();
        }
        let mut labels = Labels::new(FRAME, marks.iter().map(|(at, _)| self.place(*at)));
        for ends in self.guides.iter().flat_map(|guide| guide.points.windows(2)) {
            labels.avoid(self.place(ends[0]), self.place(ends[1]));
        }
        let captions =
            self.guides.iter().filter_map(|own| Some((*own.points.first()?, &own.caption)));
        let all = captions.chain(marks.iter().map(|(at, note)| (*at, &note.label)));
        html! { @for (at, text) in all { (labels.beside(self.place(at), &printable(text))) } }
    }
}

fn from_left(share: f64) -> f64 {
    (FRAME[0] + share * (FRAME[2] - FRAME[0])).round()
}

fn from_bottom(share: f64) -> f64 {
    (FRAME[3] - share * (FRAME[3] - FRAME[1])).round()
}
