//! For a terminal.

use super::{Simulation, broker_name, plot};
use crate::commands::simulate::{DeadlineCheck, Forecast, Scenario, Stay, Worst};
use crate::output::findings;
use crate::output::style::{self, BAD, BOLD, GOOD, paint};
use crate::reference::{Broker, Config};
use crate::text;

const LABEL: usize = 10;

pub(crate) fn table(simulation: &Simulation<'_>) -> String {
    let Simulation { scenario, outcome, .. } = simulation;
    let name = simulation.topic.map_or("A topic".into(), text::printable);
    let mut out =
        paint(BOLD, &format!("{name} on {}, simulated", broker_name(scenario.config.broker()))) + "\n";
    out += &style::labelled(2, "traffic", LABEL, &traffic(scenario));
    out += &style::labelled(2, "settings", LABEL, &settings(&scenario.config));
    out += &style::labelled(2, "run", LABEL, &run(scenario, outcome));

    let kinds = [
        ("replaced values", outcome.replaced),
        ("deleted values", outcome.deleted),
        ("tombstones", outcome.tombstones),
    ];
    out += "\n";
    out += &style::table(2, &["readable for", "median", "worst"], kinds.map(|(kind, stay)| row(kind, stay)));
    if scenario.needs_writes() {
        let note = "This holds while the writes go on. Once they stop, what is left stays for good.";
        out += &format!("\n{}", style::paragraph(2, note));
    }

    let (least, most) =
        outcome.sizes.iter().fold((u64::MAX, 0), |all, span| (all.0.min(span.0), all.1.max(span.1)));
    let [least, most] = [least, most].map(text::size);
    out += &format!("\n{} of one replica, from {least} to {most}\n", paint(BOLD, "Size"));
    out += &plot::plot(&outcome.sizes, outcome.simulated);
    out.extend(simulation.verdict.map(|verdict| judged(simulation, verdict)));
    out + &findings::not_checked(simulation.not_checked)
}

fn traffic(Scenario { traffic, .. }: &Scenario) -> String {
    let rate = match traffic.rate {
        whole if whole.fract() == 0.0 => text::count(whole as u64, "record"),
        rate => format!("{rate} records"),
    };
    let idle = (traffic.idle > 0).then(|| format!(", idle for {} a day", text::span(traffic.idle)));
    let idle = idle.unwrap_or_default();
    format!(
        "{rate} a second of {}, {}% deletes, {} in {}{idle}",
        text::size(traffic.record_bytes),
        (traffic.deletes * 1e8).round() / 1e6,
        text::count(traffic.keys, "key"),
        text::count(traffic.partitions.into(), "partition"),
    )
}

fn settings(config: &Config) -> String {
    let defaults = Config::new(config.broker());
    let changed =
        config.names().filter(|name| *name == "cleanup.policy" || config.get(name) != defaults.get(name));
    let changed: Vec<_> =
        changed.map(|name| format!("{name}={}", config.get(name).unwrap_or_default())).collect();
    format!("{}, and otherwise the defaults", changed.join(", "))
}

fn run(scenario: &Scenario, outcome: &Forecast) -> String {
    let mut run = text::span(outcome.simulated);
    if outcome.simulated < scenario.duration {
        run += &format!(" of {} (the pattern repeats)", text::span(scenario.duration));
    }
    run += &format!(", {} a partition", text::count(outcome.passes, "pass"));
    if outcome.scale > 1.0 {
        run += &format!(", in steps of {}", text::span(outcome.resolution));
    }
    run
}

fn row(kind: &str, stay: Option<Stay>) -> Vec<String> {
    let worst = match stay.map(|stay| stay.worst) {
        None => "none in this run".to_owned(),
        Some(Worst::Seen(span)) => text::span(span),
        Some(Worst::MoreThan(span)) => format!("more than {}; still there at the end", text::span(span)),
        Some(Worst::Unbounded(reason)) => format!("unbounded: {reason}"),
    };
    vec![kind.to_owned(), stay.and_then(|stay| stay.median).map_or("-".to_owned(), text::span), worst]
}

fn judged(simulation: &Simulation<'_>, verdict: &DeadlineCheck) -> String {
    let word = if verdict.passed { paint(GOOD.bold(), "passed") } else { paint(BAD.bold(), "failed") };
    let out = format!("\n{word}  --max-stale\n{}", style::paragraph(2, &simulation.judgement(verdict)));
    let Some(proposal) = &verdict.proposal else {
        let advice = style::labelled(2, "fix", LABEL, no_proposal(simulation.scenario, verdict));
        return if verdict.passed { out } else { out + &advice };
    };
    let why = format!(
        "With these settings the worst is {}. Each partition is then rewritten {}.",
        text::span(proposal.worst),
        match proposal.passes_per_day {
            0.0 => "no more often".to_owned(),
            passes => format!("every {}", text::span((86_400_000.0 / passes) as i64)),
        }
    );
    let settings =
        proposal.settings.iter().map(|(name, value)| style::command(4 + LABEL, &format!("{name}={value}")));
    out + &style::labelled(2, "fix", LABEL, &why) + &settings.collect::<String>()
}

fn no_proposal(scenario: &Scenario, verdict: &DeadlineCheck) -> &'static str {
    let traffic = &scenario.traffic;
    let pause = traffic.idle as f64 + 1e3 * f64::from(traffic.partitions) / traffic.rate;
    if !scenario.limits().cleaner_enabled {
        "No topic setting helps while the broker has log.cleaner.enable=false."
    } else if scenario.config.broker() != Broker::Redpanda && pause >= verdict.limit as f64 {
        "No setting meets it: only a write rolls a segment, and the pauses between writes are longer than the \
         limit. Set max.compaction.lag.ms to half the limit, and run cleanpoint nudge on a schedule."
    } else if scenario.duration < verdict.limit {
        "Raise --duration to several times the limit."
    } else {
        "No topic settings were found that meet it. The broker has floors of its own: how often its cleaner \
         looks and, on Redpanda, log_segment_ms_min."
    }
}
