//! The rules by which sessions get, keep and lose the slots of one server.

use std::collections::HashSet;
use std::time::{Duration, Instant};

/// How long a slot is kept for a session between its requests. Most tool calls take less.
const MAX_PAUSE: Duration = Duration::from_secs(2);
/// How often a session can be passed by the one in view, before it goes first.
const MAX_OVERTAKINGS: u32 = 2;

/// How long a session waits before a run of steps is cut short for it: as a multiple of the time that the server has
/// spent reading that run, which it will spend again, and between these bounds.
struct Quantum {
    readings: u32,
    least: Duration,
    most: Duration,
}

const IN_VIEW: Quantum = Quantum { readings: 5, least: Duration::from_secs(20), most: Duration::from_secs(180) };
const OUT_OF_VIEW: Quantum = Quantum { readings: 10, least: Duration::from_secs(120), most: Duration::from_secs(600) };

struct Holder {
    seat: u64,
    since: Instant,
    /// When its last reply ended, unless it has a request under way.
    paused_since: Option<Instant>,
    reading: Duration,
}

struct Waiter {
    seat: u64,
    since: Instant,
    is_in_view: bool,
    /// It has just had its turn, so being in view does not put it first.
    was_cut_short: bool,
    overtakings: u32,
}

impl Waiter {
    /// Returns a key by which the first in the queue sorts lowest. Among equals the earlier comes first.
    fn rank(&self) -> u8 {
        if self.overtakings >= MAX_OVERTAKINGS {
            0
        } else if self.is_in_view && !self.was_cut_short {
            1
        } else {
            2
        }
    }

    fn has_waited_enough_for(&self, holder: &Holder, now: Instant) -> bool {
        let Quantum { readings, least, most } = if self.is_in_view { IN_VIEW } else { OUT_OF_VIEW };
        now >= self.since.max(holder.since) + holder.reading.saturating_mul(readings).clamp(least, most)
    }
}

/// Whether a request may be sent now.
#[derive(Debug, PartialEq)]
pub enum Admission {
    Go,
    /// It is at this place in the queue, counted from 1. A slot may come free by itself at `until`.
    Wait {
        place: usize,
        until: Option<Instant>,
    },
}

/// Who has a server's slots, and who waits for one. Sessions are known by the numbers of their seats.
#[derive(Default)]
pub struct Slots {
    holders: Vec<Holder>,
    /// Those who wait, in the order in which they came.
    waiters: Vec<Waiter>,
    /// All whose work has sent a request, and will send more.
    users: HashSet<u64>,
}

impl Slots {
    pub fn is_in_use(&self) -> bool {
        !self.users.is_empty()
    }

    /// Asks to send a request. A session that has a slot keeps it, unless another has waited long enough.
    pub fn request(&mut self, seat: u64, is_in_view: bool, now: Instant) {
        self.users.insert(seat);
        let held = self.holders.iter().position(|holder| holder.seat == seat);
        if let Some(index) = held {
            let holder = &mut self.holders[index];
            if !self.waiters.iter().any(|waiter| waiter.has_waited_enough_for(holder, now)) {
                holder.paused_since = None;
                return;
            }
            self.holders.remove(index);
        }
        self.waiters.push(Waiter { seat, since: now, is_in_view, was_cut_short: held.is_some(), overtakings: 0 });
    }

    /// Gives a session that has made a [`request`](Self::request) one of `count` slots, if it is its turn.
    pub fn admit(&mut self, seat: u64, count: usize, now: Instant) -> Admission {
        let Some(index) = self.waiters.iter().position(|waiter| waiter.seat == seat) else { return Admission::Go };
        let own = (self.waiters[index].rank(), index);
        let ahead = self.waiters.iter().enumerate().filter(|(index, waiter)| (waiter.rank(), *index) < own).count();
        let expiry = |holder: &Holder| holder.paused_since.map(|since| since + MAX_PAUSE);
        if ahead == 0 && self.holders.len() >= count {
            let expired = self.holders.iter().position(|holder| expiry(holder).is_some_and(|time| time <= now));
            if let Some(expired) = expired {
                self.holders.remove(expired);
            }
        }
        if ahead > 0 || self.holders.len() >= count {
            let until = self.holders.iter().filter_map(expiry).min().filter(|_| ahead == 0);
            return Admission::Wait { place: ahead + 1, until };
        }
        self.waiters.remove(index);
        for earlier in &mut self.waiters[..index] {
            earlier.overtakings += 1;
        }
        for waiter in &mut self.waiters {
            waiter.was_cut_short = false;
        }
        self.holders.push(Holder { seat, since: now, paused_since: None, reading: Duration::ZERO });
        Admission::Go
    }

    pub fn note_reading(&mut self, seat: u64, time: Duration) {
        if let Some(holder) = self.holders.iter_mut().find(|holder| holder.seat == seat) {
            holder.reading += time;
        }
    }

    /// Ends a request, whether it was sent or still waits.
    pub fn end_request(&mut self, seat: u64, now: Instant) {
        self.waiters.retain(|waiter| waiter.seat != seat);
        if let Some(holder) = self.holders.iter_mut().find(|holder| holder.seat == seat) {
            holder.paused_since = Some(now);
        }
    }

    pub fn set_in_view(&mut self, seat: u64, is_in_view: bool) {
        if let Some(waiter) = self.waiters.iter_mut().find(|waiter| waiter.seat == seat) {
            waiter.is_in_view = is_in_view;
        }
    }

    pub fn give_way(&mut self, seat: u64) {
        self.holders.retain(|holder| holder.seat != seat);
    }

    pub fn leave(&mut self, seat: u64) {
        self.give_way(seat);
        self.waiters.retain(|waiter| waiter.seat != seat);
        self.users.remove(&seat);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn ask(slots: &mut Slots, seat: u64, is_in_view: bool, now: Instant) -> Admission {
        slots.request(seat, is_in_view, now);
        slots.admit(seat, 1, now)
    }

    #[test]
    fn a_slot_is_kept_through_a_short_pause_and_lost_in_a_long_one() {
        let mut slots = Slots::default();
        let start = Instant::now();
        assert_eq!(ask(&mut slots, 1, false, start), Admission::Go);
        assert_eq!(ask(&mut slots, 2, false, start), Admission::Wait { place: 1, until: None });
        slots.end_request(1, start);
        assert_eq!(slots.admit(2, 1, start), Admission::Wait { place: 1, until: Some(start + MAX_PAUSE) });
        assert_eq!(ask(&mut slots, 1, false, start + SECOND), Admission::Go);
        slots.end_request(1, start + SECOND);
        assert_eq!(slots.admit(2, 1, start + SECOND + MAX_PAUSE), Admission::Go);
        assert_eq!(ask(&mut slots, 1, false, start + 4 * SECOND), Admission::Wait { place: 1, until: None });
    }

    #[test]
    fn the_session_in_view_goes_first_but_not_for_ever() {
        let mut slots = Slots::default();
        let now = Instant::now();
        ask(&mut slots, 0, true, now);
        ask(&mut slots, 100, false, now);
        for seat in 1..=u64::from(MAX_OVERTAKINGS) {
            assert_eq!(ask(&mut slots, seat, true, now), Admission::Wait { place: 1, until: None });
            slots.leave(seat - 1);
            assert_eq!(slots.admit(100, 1, now), Admission::Wait { place: 2, until: None });
            assert_eq!(slots.admit(seat, 1, now), Admission::Go);
        }
        assert_eq!(ask(&mut slots, 50, true, now), Admission::Wait { place: 2, until: None });
    }

    #[test]
    fn an_endless_run_is_cut_short_later_if_it_is_slow_to_read() {
        for (reading, is_in_view, expected) in [(0, false, 120), (30, false, 300), (500, false, 600), (0, true, 20)] {
            let mut slots = Slots::default();
            let start = Instant::now();
            ask(&mut slots, 1, !is_in_view, start);
            slots.note_reading(1, reading * SECOND);
            ask(&mut slots, 2, is_in_view, start);
            let cut_at = (1..1000).find(|seconds| {
                let now = start + *seconds * SECOND;
                slots.end_request(1, now);
                ask(&mut slots, 1, !is_in_view, now) != Admission::Go
            });
            assert_eq!(cut_at, Some(expected));
            assert_eq!(slots.admit(2, 1, start + expected * SECOND), Admission::Go);
        }
    }

    #[test]
    fn several_slots_are_used_at_once() {
        let mut slots = Slots::default();
        let now = Instant::now();
        let admissions = [1, 2, 3].map(|seat| {
            slots.request(seat, false, now);
            slots.admit(seat, 2, now)
        });
        assert_eq!(admissions, [Admission::Go, Admission::Go, Admission::Wait { place: 1, until: None }]);
        slots.give_way(2);
        assert_eq!(slots.admit(3, 2, now), Admission::Go);
    }
}
