//! Tells a read that is catching up with its writers from one that never will.
//!
//! A gap moves a read's target to the end of the log as it is then. A lap ends when the read reaches the target
//! that it had when the lap began. Laps of 1,000, 400 and 160 offsets soon reach the part of the log that the
//! cleaner has not touched, where the target stays. Laps of 1,000, 2,000 and 2,000 never do.

use crate::Offset;

const MOST_LAPS_WITHOUT_GAIN: u32 = 2;
/// With this many times the first lap still to go, the end of the present lap is not waited for.
const MOST_GROWTH: Offset = 4;
/// The laps of a small log are so short that one pause in the reader would look like a lost race.
const FEWEST_RESPONSES: u32 = 100;

pub(super) struct Chase {
    lap_end: Offset,
    first_lap: Offset,
    shortest_lap: Offset,
    laps_without_gain: u32,
    responses: u32,
}

impl Chase {
    pub fn new(start: Offset, target: Offset) -> Self {
        let first_lap = target - start;
        Self { lap_end: target, first_lap, shortest_lap: first_lap, laps_without_gain: 0, responses: 0 }
    }

    /// Takes the position and the target after each response that brought something new.
    pub fn is_lost(&mut self, position: Offset, target: Offset) -> bool {
        self.responses += 1;
        if position >= target {
            return false;
        }
        if position >= self.lap_end {
            self.begin_lap(position, target);
        }
        let has_run_away = target - position > self.first_lap.saturating_mul(MOST_GROWTH);
        (has_run_away || self.laps_without_gain >= MOST_LAPS_WITHOUT_GAIN)
            && self.responses >= FEWEST_RESPONSES
    }

    fn begin_lap(&mut self, position: Offset, target: Offset) {
        // Asking for a tenth less each time bounds the number of laps that count as a gain.
        let lap = target - position;
        if lap < self.shortest_lap - self.shortest_lap / 10 {
            self.shortest_lap = lap;
        } else {
            self.laps_without_gain += 1;
        }
        self.lap_end = target;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A reader takes 10 offsets a response, while writers add `written`. Gives whether it catches up.
    fn catches_up(written: Offset) -> bool {
        let (mut position, mut target) = (0, 1_000);
        let mut chase = Chase::new(position, target);
        while position < target {
            position += 10;
            target += written;
            if chase.is_lost(position, target) {
                return false;
            }
        }
        true
    }

    #[test]
    fn only_a_reader_that_gains_on_the_writers_goes_on() {
        assert_eq!([0, 5, 8, 10, 20].map(catches_up), [true, true, true, false, false]);
    }
}
