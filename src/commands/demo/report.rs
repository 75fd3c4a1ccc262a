//! The demo's stories, around the reports that `check` gives.

use super::Story;
use crate::diagnose::Diagnosis;
use crate::output::check::terminal as check;
use crate::output::style::{self, BOLD, DIM, WIDTH, paint};

const OPENING: &str = "No broker is running. These topics live in cleanpoint's model of Kafka's log, where days take no \
                       time, and each report is what the real scan and rules make of them.";
const NEXT: [(&str, &str); 3] = [
    ("cleanpoint check -b localhost:9092", "every compacted topic of your cluster; it only reads"),
    ("cleanpoint simulate --rate 50", "how long your settings and traffic keep deleted data"),
    ("cleanpoint rules", "what each finding means"),
];

pub(crate) fn terminal(played: &[(&Story, Vec<Diagnosis>)]) -> String {
    let mut out = style::paragraph(0, OPENING);
    for (story, reports) in played {
        out += &heading(story.title);
        for (scene, report) in story.scenes.iter().zip(reports) {
            out += &format!("\n{}", style::paragraph(0, scene.narration));
            out += &format!("{}\n\n", paint(DIM, &format!("$ cleanpoint check -t {} --deep", story.topic)));
            out += &check::render(report, false, Default::default());
        }
    }
    let next = NEXT.map(|(command, what)| format!("  {}{what}\n", paint(BOLD, &format!("{command:38}"))));
    out + &heading("Next") + "\n" + &next.concat()
}

fn heading(title: &str) -> String {
    let rule = "─".repeat(WIDTH - title.len() - 4);
    format!("\n{} {} {}\n", paint(DIM, "──"), paint(BOLD, title), paint(DIM, &rule))
}
