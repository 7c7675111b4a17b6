//! Two kinds of chart, drawn by plotters as SVG. Their colours are placeholders, which the page's
//! style replaces with those of its light or dark theme.

use std::ops::Range;

use kernmark_core::text::printable;
use maud::{Markup, PreEscaped, html};
use plotters::coord::Shift;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::prelude::*;

use crate::fit::shorten;

/// A chart is scaled to its window, and at this width its text stays over 9 px on a phone.
const WIDTH: u32 = 400;
const MOST_LABEL_WIDTH: usize = 52;
const LEAST_BAR_PIXELS: i32 = 2;
const NAMES: [&str; 10] = ["s0", "s1", "s2", "s3", "s4", "s5", "s6", "soft", "line", "ink"];
const SERIES: usize = 7;
const SOFT: RGBColor = RGBColor(0, 0, 8);
const LINE: RGBColor = RGBColor(0, 0, 9);
const GLYPHS: [char; 4] = ['●', '▲', '■', '✕'];
const FONT: (&str, u32) = ("sans-serif", 15);

/// The colour of a bar or a mark.
#[derive(Clone, Copy, Default)]
pub enum Tone {
    Plain = 1,
    Loss = 2,
    Gain = 3,
    /// Between two plain bars that touch.
    Light = 6,
    #[default]
    Ink = 10,
}

impl Tone {
    fn filled(self) -> ShapeStyle {
        RGBColor(0, 0, self as u8).filled()
    }
}

type Drawn = Result<(), Box<dyn std::error::Error>>;

pub fn colours() -> String {
    let rule = |(number, name): (u8, &str)| {
        format!(
            "[fill=\"#0000{number:02X}\"]{{fill:var(--{name})}}[stroke=\"#0000{number:02X}\"]{{stroke:var(--{name})}}"
        )
    };
    (1..).zip(NAMES).map(rule).collect()
}

fn colour(series: usize) -> RGBColor {
    RGBColor(0, 0, 1 + (series % SERIES) as u8)
}

/// An axis: its title, how it shows a value, and whether it may be logarithmic.
#[derive(Clone, Copy)]
pub struct Axis<'a>(pub &'a str, pub fn(f64) -> String, pub bool);

/// An axis fitted to its values, if any is not zero. It is logarithmic where it may be, and they span a factor of five.
struct Scale {
    ends: Range<f64>,
    is_log: bool,
    show: fn(f64) -> String,
}

impl Scale {
    fn new(Axis(_, show, may_be_log): Axis<'_>, values: impl Iterator<Item = f64>) -> Option<Self> {
        let ends = values.filter(|value| value.abs() < 1e100).map(|value| (value, value));
        let (low, high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        if low == 0.0 && high == 0.0 {
            return None;
        }
        if may_be_log && low > 1e-100 && high > 5.0 * low {
            let room = (high / low).powf(0.05);
            return Some(Self { ends: low / room..high * room, is_log: true, show });
        }
        let room = (0.05 * (high - low)).max(0.005 * high.abs().max(low.abs()));
        Some(Self {
            ends: if low >= 0.0 { (low - room).max(0.0) } else { low - room }..high + room,
            is_log: false,
            show,
        })
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let place = |value: f64| if self.is_log { value.ln() } else { value };
        let share = (place(*value) - place(self.ends.start))
            / (place(self.ends.end) - place(self.ends.start));
        from + (f64::from(to - from) * share.clamp(0.0, 1.0)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let most = hint.max_num_points();
        if !self.is_log || most == 0 {
            return plotters::coord::types::RangedCoordf64::from(self.ends.clone())
                .key_points(most);
        }
        let decades = self.ends.start.log10().floor() as i32..=self.ends.end.log10().ceil() as i32;
        let ticks = |digits: &[f64]| -> Vec<f64> {
            let all = decades
                .clone()
                .flat_map(|decade| digits.iter().map(move |digit| digit * 10_f64.powi(decade)));
            all.filter(|tick| self.ends.contains(tick)).collect()
        };
        let fitting = [&[1.0, 2.0, 5.0][..], &[1.0, 3.0]]
            .into_iter()
            .map(ticks)
            .find(|ticks| ticks.len() <= most);
        fitting.unwrap_or_else(|| {
            ticks(&[1.0])
                .chunks(ticks(&[1.0]).len().div_ceil(most).max(1))
                .map(|some| some[0])
                .collect()
        })
    }

    fn range(&self) -> Range<f64> {
        self.ends.clone()
    }
}

impl ValueFormatter<f64> for Scale {
    /// Without the zeros that end its digits.
    fn format_ext(&self, value: &f64) -> String {
        let text = (self.show)(*value);
        let (digits, unit) = text.split_at(
            text.find(|c: char| !c.is_ascii_digit() && !".-".contains(c)).unwrap_or(text.len()),
        );
        format!(
            "{}{unit}",
            if digits.contains('.') {
                digits.trim_end_matches('0').trim_end_matches('.')
            } else {
                digits
            }
        )
    }
}

fn figure(
    title: &str,
    height: u32,
    legend: Markup,
    draw: impl FnOnce(&DrawingArea<SVGBackend<'_>, Shift>) -> Drawn,
) -> Markup {
    let mut svg = String::new();
    let drawn = {
        let area = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        draw(&area).and_then(|()| Ok(area.present()?))
    };
    // plotters escapes the text that it is given.
    html! { figure { figcaption { (printable(title)) } @if drawn.is_ok() { (PreEscaped(svg)) (legend) } @else { p.soft { "It has no value but zero to draw." } } } }
}

#[derive(Default)]
pub struct Series {
    /// Where it is empty, the series is a guide in a quiet colour.
    pub name: String,
    pub points: Vec<(f64, f64)>,
    pub has_line: bool,
    pub has_marks: bool,
    /// What stands at the first point of a guide.
    pub caption: String,
}

impl Series {
    /// A guide at `x`, as tall as the points of the others.
    pub fn upright(x: f64, others: &[Self]) -> Self {
        let heights = others.iter().flat_map(|series| &series.points).map(|point| point.1);
        let ends = [heights.clone().reduce(f64::min), heights.reduce(f64::max)];
        Self { points: ends.into_iter().flatten().map(|y| (x, y)).collect(), ..Self::default() }
    }
}

pub fn plot(title: &str, x: Axis<'_>, y: Axis<'_>, all: &[Series]) -> Markup {
    let named = || all.iter().filter(|series| !series.name.is_empty()).enumerate();
    let legend = html! { p.legend { @for (index, series) in named() {
        span { b style={ "color:var(--" (NAMES[index % SERIES]) ")" } { (GLYPHS[index % GLYPHS.len()]) } " " (printable(&series.name)) }
    } } };
    figure(title, 280, legend, |area| {
        let points = || all.iter().flat_map(|series| &series.points);
        let (across, up) = Scale::new(x, points().map(|point| point.0))
            .zip(Scale::new(y, points().map(|point| point.1)))
            .ok_or("empty")?;
        let mut chart = ChartBuilder::on(area)
            .margin(8)
            .margin_right(28)
            .x_label_area_size(40)
            .y_label_area_size(80)
            .build_cartesian_2d(across, up)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(4)
            .y_labels(6)
            .max_light_lines(0)
            .bold_line_style(LINE)
            .axis_style(SOFT)
            .label_style(FONT.into_font().color(&SOFT));
        mesh.x_desc(printable(x.0)).y_desc(y.0).draw()?;
        for guide in all.iter().filter(|series| series.name.is_empty()) {
            chart
                .draw_series(LineSeries::new(guide.points.iter().copied(), SOFT.stroke_width(2)))?;
            let start = guide.points.first().filter(|_| !guide.caption.is_empty());
            let style = FONT.into_font().color(&SOFT);
            let caption = Text::new(printable(&guide.caption), (2, -14), style);
            chart.draw_series(start.map(|at| EmptyElement::at(*at) + caption))?;
        }
        for (index, series) in named() {
            let (style, points) = (colour(index), series.points.iter().copied());
            if series.has_line {
                chart.draw_series(LineSeries::new(points.clone(), style.stroke_width(2)))?;
            }
            // A line has at least one mark, so that it is known by more than its colour.
            let marks = points.skip(if series.has_marks {
                0
            } else {
                series.points.len().saturating_sub(1)
            });
            match index % GLYPHS.len() {
                0 => chart.draw_series(marks.map(|at| Circle::new(at, 4, style.filled())))?,
                1 => {
                    chart.draw_series(marks.map(|at| TriangleMarker::new(at, 6, style.filled())))?
                }
                2 => chart.draw_series(marks.map(|at| {
                    EmptyElement::at(at) + Rectangle::new([(-4, -4), (4, 4)], style.filled())
                }))?,
                _ => chart.draw_series(marks.map(|at| Cross::new(at, 4, style.stroke_width(2))))?,
            };
        }
        Ok(())
    })
}

/// One labelled line of a [`bands`] chart.
#[derive(Default)]
pub struct Band {
    pub label: String,
    /// A thin line.
    pub whisker: Option<[f64; 2]>,
    pub bars: Vec<([f64; 2], Tone)>,
    pub mark: Option<f64>,
    /// Of the mark.
    pub tone: Tone,
}

/// `guide` is a value to draw a line at.
pub fn bands(title: &str, x: Axis<'_>, guide: Option<f64>, all: &[Band]) -> Markup {
    figure(title, 52 + 34 * all.len() as u32, html! {}, |area| {
        let values = all.iter().flat_map(|band| {
            band.bars
                .iter()
                .flat_map(|bar| bar.0)
                .chain(band.whisker.into_iter().flatten())
                .chain(band.mark)
        });
        let across = Scale::new(x, values.chain(guide)).ok_or("empty")?;
        let (left, count) = (across.ends.start, all.len() as f64);
        let mut chart = ChartBuilder::on(area)
            .margin(4)
            .margin_left(20)
            .margin_right(28)
            .x_label_area_size(40)
            .build_cartesian_2d(across, count..0.0)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(5)
            .disable_y_mesh()
            .max_light_lines(0)
            .bold_line_style(LINE)
            .axis_style(SOFT)
            .label_style(FONT.into_font().color(&SOFT));
        mesh.x_desc(x.0).draw()?;
        chart.draw_series(
            guide.map(|at| PathElement::new([(at, 0.0), (at, count)], SOFT.stroke_width(2))),
        )?;
        for (index, band) in all.iter().enumerate() {
            let (top, label) = (index as f64, shorten(&printable(&band.label), MOST_LABEL_WIDTH));
            chart.draw_series([Text::new(
                label,
                (left, top + 0.1),
                FONT.into_font().color(&SOFT),
            )])?;
            let middle = top + 0.72;
            chart.draw_series(band.whisker.map(|[low, high]| {
                PathElement::new([(low, middle), (high, middle)], colour(0).stroke_width(2))
            }))?;
            for &([from, to], tone) in &band.bars {
                let start = chart.backend_coord(&(from.min(to), middle - 0.16));
                let end = chart.backend_coord(&(from.max(to), middle + 0.16));
                let end = (end.0.max(start.0 + LEAST_BAR_PIXELS), end.1);
                area.draw(&Rectangle::new([start, end], tone.filled()))?;
            }
            chart.draw_series(
                band.mark.map(|at| Circle::new((at, middle), 4, band.tone.filled())),
            )?;
        }
        Ok(())
    })
}
