//! One bar chart of the real links, each scaled to its slowest linker.

use std::path::Path;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::Result;
use crate::measure::{Contender, Row};

const WIDTH: i32 = 760;
/// Where the bars start, after the names.
const LEFT: i32 = 250;
const LONGEST_BAR: f64 = 420.0;
const LINE: i32 = 16;

pub fn draw(rows: &[Row], path: &Path) -> Result {
    let lines: usize = rows.iter().map(|row| row.costs.len()).sum();
    let area =
        SVGBackend::new(path, (WIDTH as u32, (lines as u32 + 3) * LINE as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let text = |align| TextStyle::from(("sans-serif", 15)).pos(Pos::new(align, VPos::Center));
    area.draw_text("Time to link: shorter is better", &text(HPos::Left), (LEFT, LINE))?;

    let mut y = 3 * LINE;
    for row in rows {
        let mut bars: Vec<_> =
            row.costs.iter().filter(|(contender, _)| **contender != Contender::Floor).collect();
        bars.sort_by(|a, b| a.1.milliseconds.total_cmp(&b.1.milliseconds));
        let slowest = bars.last().map_or(1.0, |(_, cost)| cost.milliseconds);
        area.draw_text(&row.title, &text(HPos::Left), (10, y))?;
        for (&contender, cost) in bars {
            let end = LEFT + (cost.milliseconds / slowest * LONGEST_BAR).ceil() as i32;
            let colour = if contender == Contender::Tenon {
                RGBColor(0, 114, 178)
            } else {
                RGBColor(176, 176, 176)
            };
            area.draw(&Rectangle::new([(LEFT, y - 6), (end, y + 6)], colour.filled()))?;
            area.draw_text(contender.name(), &text(HPos::Right), (LEFT - 6, y))?;
            area.draw_text(
                &format!("{:.1} ms", cost.milliseconds),
                &text(HPos::Left),
                (end + 6, y),
            )?;
            y += LINE;
        }
        y += LINE;
    }
    Ok(area.present()?)
}
