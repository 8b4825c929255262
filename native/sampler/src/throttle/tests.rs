use std::sync::atomic::AtomicBool;

use super::*;

const SECOND: u64 = 1_000_000_000;
const ROUND: u64 = 50_000_000;

/// A throttler on a clock that the test moves.
struct Rig {
    throttler: Throttler,
    now: u64,
}

impl Rig {
    fn new(interval: u64, limit: Option<f64>, seed: u64) -> Self {
        let rig = Self { throttler: Throttler::new(), now: SECOND + seed };
        rig.throttler.configure(interval, limit, rig.now);
        rig
    }

    fn offer(&mut self, after: u64, weight: u64) -> Option<u64> {
        if (self.now + after) / ROUND != self.now / ROUND {
            self.throttler.relax(self.now + after);
        }
        self.now += after;
        self.throttler.decide(self.throttler.nominate(0, weight)?, || self.now)
    }
}

#[track_caller]
fn assert_near(estimate: u64, truth: u64, tolerance: f64) {
    assert!(estimate.abs_diff(truth) as f64 <= tolerance * truth as f64, "{estimate} for {truth}");
}

#[test]
fn keeps_everything_until_it_is_configured() {
    let mut rig = Rig { throttler: Throttler::new(), now: 0 };
    assert!((1..10_000).all(|weight| rig.offer(1, weight) == Some(weight)));
}

#[test]
fn keeps_everything_under_the_limit() {
    let mut rig = Rig::new(0, Some(1000.0), 0);
    assert!((1..10_000).all(|weight| rig.offer(1_100_000, weight) == Some(weight)));
    assert_eq!(rig.throttler.throttled(), 0);
}

#[test]
fn a_total_is_right_in_every_run_that_drops_99_percent() {
    for seed in 0..100 {
        let mut rig = Rig::new(0, Some(100.0), seed);
        let kept: Vec<u64> = (0..30_000).filter_map(|_| rig.offer(100_000, 64)).collect();
        assert!(kept.len() < 400, "{}", kept.len());
        assert_near(kept.iter().sum(), 30_000 * 64, 0.02);
        assert_near(kept.len() as u64 + rig.throttler.throttled(), 30_000, 0.02);
    }
}

#[test]
fn sites_that_take_turns_each_get_their_share() {
    let (mut rig, weights, mut totals) = (Rig::new(1024, None, 0), [16, 16, 32, 64], [0; 4]);
    for index in 0..4_000_000 {
        totals[index % 4] += rig.offer(1, weights[index % 4]).unwrap_or(0);
    }
    (0..4).for_each(|site| assert_near(totals[site], 1_000_000 * weights[site], 0.03));
}

#[test]
fn rare_heavy_events_survive_a_flood() {
    let (mut rig, mut light) = (Rig::new(0, Some(100.0), 0), 0);
    for _ in 0..50 {
        light += (0..100_000).filter_map(|_| rig.offer(1000, 10)).sum::<u64>();
        assert_eq!(rig.offer(0, 10_000_000), Some(10_000_000));
    }
    assert_near(light, 50_000_000, 0.02);
}

#[test]
fn holds_its_rate_evenly_and_recovers() {
    let mut rig = Rig::new(1, Some(1000.0), 0);
    let mut tenth = || (0..100_000).filter_map(|_| rig.offer(1000, 50_000)).count();
    let first_second: usize = (0..10).map(|_| tenth()).sum();
    assert!(first_second < 2000, "{first_second}");
    assert!((0..20).all(|_| (95..=105).contains(&tenth())));
    assert_eq!(rig.offer(SECOND, 5), Some(5));
}

#[test]
fn holds_its_rate_under_bursts() {
    let (mut rig, mut kept) = (Rig::new(0, Some(200.0), 0), Vec::new());
    for _ in 0..20 {
        kept.extend((0..50_000).filter_map(|_| rig.offer(200, 100)));
        kept.extend(rig.offer(SECOND / 2, 100));
    }
    assert!(kept.len() < 200 * 11, "{}", kept.len());
    assert_near(kept.iter().sum(), 20 * 50_001 * 100, 0.03);
}

#[test]
fn the_next_sample_takes_over_a_refund() {
    let mut rig = Rig::new(0, None, 0);
    rig.throttler.refund(70);
    assert_eq!((rig.offer(1, 5), rig.offer(1, 5), rig.throttler.lost()), (Some(75), Some(5), 1));
}

#[test]
fn totals_stay_right_while_it_is_being_reconfigured() {
    const ROW: usize = 1;
    const EVENTS: u64 = 2_000_000;
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let offer = || (0..EVENTS).filter_map(|index| admit(ROW, 1 + index % 9 * 10)).sum::<u64>();
        let threads: Vec<_> = (0..4).map(|_| scope.spawn(offer)).collect();
        scope.spawn(|| {
            let plans = [(0, None), (5000, None), (1, Some(1e5)), (300, Some(1e6)), (20_000, Some(1e4))];
            for (interval, limit) in plans.into_iter().cycle().take_while(|_| !done.load(Relaxed)) {
                THROTTLERS[ROW].configure(interval, limit, clock::now());
            }
        });
        let estimates: Vec<_> = threads.into_iter().map(|thread| thread.join()).collect();
        done.store(true, Relaxed);
        assert_near(estimates.into_iter().map(Result::unwrap).sum(), 4 * EVENTS * 41, 0.03);
    });
}
