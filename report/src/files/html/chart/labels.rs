//! Puts texts beside their points, so that none covers another or a mark.

use maud::{Markup, html};

use super::scale::CHARACTER_WIDTH;

const LINE_HEIGHT: f64 = 13.0;

/// From a point to its text. A mark reaches less far.
const GAP: f64 = 7.0;

/// The left, top, right and bottom edge.
pub type Area = [f64; 4];

fn overlap(a: &Area, b: &Area) -> bool {
    a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3]
}

pub struct Labels {
    frame: Area,
    taken: Vec<Area>,
}

impl Labels {
    pub fn new(frame: Area, marks: impl Iterator<Item = (f64, f64)>) -> Self {
        let reach = GAP - 2.0;
        Self {
            frame,
            taken: marks.map(|(x, y)| [x - reach, y - reach, x + reach, y + reach]).collect(),
        }
    }

    /// Keeps texts off a line that is level or upright. A slope leaves room beside it.
    pub fn avoid(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) {
        if x1 == x2 || y1 == y2 {
            self.taken.push([
                x1.min(x2) - 1.0,
                y1.min(y2) - 1.0,
                x1.max(x2) + 1.0,
                y1.max(y2) + 1.0,
            ]);
        }
    }

    /// Nothing, where no side of the point has room.
    pub fn beside(&mut self, (x, y): (f64, f64), text: &str) -> Markup {
        let width = text.chars().count() as f64 * CHARACTER_WIDTH;
        let lefts = [x + GAP, x - GAP - width, x - width / 2.0];
        let tops = [y - LINE_HEIGHT / 2.0, y - GAP - LINE_HEIGHT, y + GAP];
        let mut areas = tops
            .iter()
            .flat_map(|&top| lefts.map(|left| [left, top, left + width, top + LINE_HEIGHT]));
        let [left, top, right, bottom] = self.frame;
        let is_free = |area: &Area| {
            let is_inside =
                area[0] >= left && area[1] >= top && area[2] <= right && area[3] <= bottom;
            is_inside && !self.taken.iter().any(|taken| overlap(area, taken))
        };
        let Some(area) = areas.find(is_free).filter(|_| !text.is_empty()) else { return html! {} };
        self.taken.push(area);
        let [middle, baseline] =
            [(area[0] + area[2]) / 2.0, area[3] - 2.5].map(|at| format!("{at:.0}"));
        html! { text.label x=(middle) y=(baseline) { (text) } }
    }
}
