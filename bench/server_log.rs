//! A made-up server log, in Apache's layout, or Loki's export of one.

use std::io::{self, BufWriter, Write};

use crate::Result;

/// A pass takes 15 lines.
const LINES_BETWEEN_PASSES: u64 = 15 * 99;
/// On average, in an export.
const BYTES_A_RECORD: u64 = 220;

#[derive(clap::Args)]
pub struct ServerLog {
    bytes: usize,
    /// As Loki's API gives it: on one line, a record for each line of the log, and the newest first
    #[arg(long)]
    export: bool,
}

impl ServerLog {
    pub fn run(self) -> Result {
        let (mut out, mut random, mut written) =
            (BufWriter::new(io::stdout().lock()), fastrand::Rng::with_seed(1), 0);
        if self.export {
            return export(out, &mut random, self.bytes as u64 / BYTES_A_RECORD);
        }
        for line in 0.. {
            let text = message(&mut random, line)?.1;
            out.write_all(text.as_bytes())?;
            written += text.len();
            if written >= self.bytes {
                break;
            }
        }
        Ok(out.flush()?)
    }
}

fn export(mut out: impl Write, random: &mut fastrand::Rng, messages: u64) -> Result {
    write!(out, r#"{{"data":{{"result":[{{"stream":{{"pod":"kafka-0"}},"values":["#)?;
    let mut comma = "";
    for line in (0..messages).rev() {
        let (time, text) = message(random, line)?;
        for line in text.lines().rev() {
            write!(out, r#"{comma}["{}",{}]"#, time.as_nanosecond(), serde_json::Value::from(line))?;
            comma = ",";
        }
    }
    write!(out, "]}}]}}}}")?;
    Ok(out.flush()?)
}

fn message(random: &mut fastrand::Rng, line: u64) -> Result<(jiff::Timestamp, String)> {
    let time = jiff::Timestamp::from_millisecond(1_739_355_240_000 + 7 * line as i64)?;
    let start = time.strftime("[%Y-%m-%d %H:%M:%S,%3f] INFO").to_string();
    let text = match line % LINES_BETWEEN_PASSES {
        0 => pass(&start, line / LINES_BETWEEN_PASSES),
        _ => format!("{start} {}\n", other(random, line)),
    };
    Ok((time, text))
}

/// One line in ten is a roll, which `logs` counts too.
fn other(random: &mut fastrand::Rng, n: u64) -> String {
    let (log, group) = (format!("orders-{}", random.u8(..)), random.u8(..));
    match random.u8(..10) {
        0 => format!(
            "[LocalLog partition={log}, dir=/var/lib/kafka] Rolled new log segment at offset {n} in 1 ms. (kafka.log.LocalLog)"
        ),
        1 => format!(
            "[ProducerStateManager partition={log}] Wrote producer snapshot at offset {n} with 3 producer ids in 2 ms. (org.apache.kafka.storage.internals.log.ProducerStateManager)"
        ),
        2 => format!(
            "Deleted offset index /var/lib/kafka/{log}/{n:020}.index.deleted. (org.apache.kafka.storage.internals.log.LogSegment)"
        ),
        3 => format!(
            "[Partition {log} broker=1] ISR updated to 1,2,3 and version updated to {n} (kafka.cluster.Partition)"
        ),
        4..=6 => format!(
            "[GroupCoordinator 1]: Preparing to rebalance group billing-{group} in state PreparingRebalance with old generation {n} (__consumer_offsets-7) (reason: Adding new member consumer-{group} with group instance id None) (kafka.coordinator.group.GroupCoordinator)"
        ),
        _ => format!(
            "[GroupCoordinator 1]: Stabilized group billing-{group} generation {n} (__consumer_offsets-7) with 4 members (kafka.coordinator.group.GroupCoordinator)"
        ),
    }
}

fn pass(start: &str, n: u64) -> String {
    let (partition, from, to) = (n % 50, n / 50 * 20_000, (n / 50 + 1) * 20_000);
    let log = format!("users-{partition}");
    let segment = |size| {
        format!(
            "LogSegment(baseOffset=0, size={size}, lastModifiedTime=1739355180000, largestRecordTimestamp=1739355179990)"
        )
    };
    let (old, new) = (segment(4_194_304), segment(1_572_864));
    let steps = [
        format!("Beginning cleaning of log {log}"),
        format!("Building offset map for log {log} for 1 segments in offset range [{from}, {to})."),
        format!("Offset map for log {log} complete."),
        format!(
            "Cleaning {old} in log {log} into 0 with an upper bound deletion horizon 0 computed from the segment last modified time of 1739355180000,retaining deletes."
        ),
        format!(
            "Swapping in cleaned segment {new} for segment(s) List({old}) in log Log(dir=/var/lib/kafka/{log}, topic=users, partition={partition}, highWatermark={to}, lastStableOffset={to}, logStartOffset=0, logEndOffset={to})"
        ),
    ];
    let steps = steps.map(|step| format!("{start} Cleaner 0: {step} (kafka.log.LogCleaner)\n")).concat();
    format!(
        "{steps}{start} [kafka-log-cleaner-thread-0]: \n\
         \tLog cleaner thread 0 cleaned log {log} (dirty section = [{from}, {to}])\n\
         \t4.0 MB of log processed in 0.5 seconds (8.0 MB/sec).\n\
         \tIndexed 3.0 MB in 0.2 seconds (15.0 Mb/sec, 40.0% of total time)\n\
         \tBuffer utilization: 0.1%\n\
         \tCleaned 4.0 MB in 0.3 seconds (13.3 Mb/sec, 60.0% of total time)\n\
         \tStart size: 4.0 MB (20,000 messages)\n\
         \tEnd size: 1.5 MB (7,500 messages)\n\
         \t62.5% size reduction (62.5% fewer messages)\n (kafka.log.LogCleaner)\n"
    )
}
