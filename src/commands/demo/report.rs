//! The demo's own words, around the reports that the commands give.

use super::Story;
use super::tour::Step;
use crate::diagnose::Diagnosis;
use crate::output::check::terminal as check;
use crate::output::findings;
use crate::output::style::{self, BOLD, DIM, WIDTH, paint};

const OPENING: &str =
    "No broker is running. These are the real commands, on cleanpoint's model of Kafka's log.";
const SHORTENED: &str = "Each report also ends with what it did not check, which is left out here.";
const NEXT: [(&str, &str); 3] = [
    ("cleanpoint check -b localhost:9092", "every compacted topic of your cluster; it only reads"),
    ("cleanpoint demo --all", "four stories about why old values and tombstones stay"),
    ("cleanpoint demo --serve", "the agent's status page, on moving data"),
];

pub(super) fn tour(steps: &[Step]) -> String {
    let step = |step: &Step| heading(step.title) + &prompt(&step.command) + without_caveats(&step.report);
    framed(&(style::paragraph(0, SHORTENED) + &String::from_iter(steps.iter().map(step))))
}

fn without_caveats(report: &str) -> &str {
    report.split_once(&findings::not_checked_heading()).map_or(report, |(body, _)| body)
}

pub(super) fn stories(played: &[(&Story, Vec<Diagnosis>)]) -> String {
    let mut out = String::new();
    for (story, reports) in played {
        out += &heading(story.title);
        for (scene, report) in story.scenes.iter().zip(reports) {
            out += &format!("\n{}", style::paragraph(0, scene.narration));
            out += &prompt(&format!("check -t {} --deep", story.topic));
            out += &format!("\n{}", check::render(report, false, Default::default()));
        }
    }
    framed(&out)
}

fn framed(body: &str) -> String {
    let next = NEXT.map(|(command, what)| format!("  {}{what}\n", paint(BOLD, &format!("{command:38}"))));
    style::paragraph(0, OPENING) + body + &heading("Next") + &next.concat()
}

fn prompt(command: &str) -> String {
    format!("{}\n", paint(DIM, &format!("$ cleanpoint {command}")))
}

fn heading(title: &str) -> String {
    let rule = "─".repeat(WIDTH - title.len() - 4);
    format!("\n{} {} {}\n", paint(DIM, "──"), paint(BOLD, title), paint(DIM, &rule))
}
