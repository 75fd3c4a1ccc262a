//! Size over time, in block characters.

use crate::output::style::{DIM, NOTE, paint};
use crate::{Millis, text};

const ROWS: u64 = 10;
const AXIS: usize = 12;

/// One column for each span: solid up to its least size, shaded up to its greatest.
pub(super) fn plot(sizes: &[(u64, u64)], simulated: Millis) -> String {
    let top = sizes.iter().map(|(_, most)| *most).max().unwrap_or(0).max(1);
    let height = |size: u64| (size as f64 / top as f64 * ROWS as f64).round() as u64;
    let mut out = String::new();
    for row in (1..=ROWS).rev() {
        let cell = |&(least, most): &(u64, u64)| match row {
            _ if row <= height(least) => '█',
            _ if row <= height(most) => '░',
            _ => ' ',
        };
        let label = if row % (ROWS / 2) == 0 { text::size(top / (ROWS / row)) } else { String::new() };
        let cells: String = sizes.iter().map(cell).collect();
        out += &format!("{}{}\n", paint(DIM, &format!("{label:>AXIS$} │")), paint(NOTE, cells.trim_end()));
    }
    let width = sizes.len();
    out += &paint(DIM, &format!("{:>AXIS$} └{}", 0, "─".repeat(width)));
    out + "\n" + &paint(DIM, &format!("{:AXIS$} 0{:>width$}", "", text::span(simulated))) + "\n"
}
