use jtally_profile::events::{EXECUTION_SAMPLE, MONITOR_ENTER, Value};
use jtally_profile::report::diff::{Basis, Diff, Pair, compare};
use jtally_profile::report::{Measure, Profile};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::fixture::*;

const METHODS: u64 = 500;

/// Samples of a program that keeps one core busy. Its methods' shares fall off as 1/n, but `A.m3` gets `extra` more.
fn sampled(random: &mut TestRng, seconds: u64, period_ms: u64, extra: f64) -> Profile {
    let stacks: Vec<_> = (0..METHODS).map(|method| stack(&format!("A.main|A.m{method}"))).collect();
    let mut uniform = || f64::from(random.next_u32()) / 2f64.powi(32);
    let mut file = Writer::new(1);
    for _ in 0..seconds * 1000 / period_ms {
        let usual = (METHODS as f64).powf(uniform()) as usize;
        for method in [Some(usual), (uniform() < extra).then_some(3)].into_iter().flatten() {
            file.event(&EXECUTION_SAMPLE, 0, &[Value::Null, Value::Stack(&stacks[method])]);
        }
    }
    file.chunk(seconds * SECOND, &format!("{period_ms} ms")).profile()
}

fn cpu(before: &Profile, after: &Profile, basis: Basis) -> Diff {
    compare(Pair { before, after }, basis).remove(0)
}

fn real_changes(diff: &Diff) -> Vec<&str> {
    diff.changes.iter().filter(|change| change.own.is_real()).map(|change| &*diff.names[change.name as usize]).collect()
}

#[test]
fn noise_is_not_change_whatever_the_lengths_and_periods() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for (before, after) in [((30, 10), (30, 10)), ((1, 10), (100, 10)), ((100, 10), (1, 10)), ((10, 1), (10, 20))] {
        let is_alarm = |_: &u32| {
            let [before, after] = [before, after].map(|(seconds, period)| sampled(&mut random, seconds, period, 0.0));
            !real_changes(&cpu(&before, &after, Basis::Time)).is_empty()
        };
        assert!((0..25).filter(is_alarm).count() <= 1, "{before:?} against {after:?}");
    }
}

#[test]
fn one_slower_method_is_found_among_many() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let diff = cpu(&sampled(&mut random, 120, 10, 0.0), &sampled(&mut random, 60, 10, 0.04), Basis::Time);
    assert_eq!((real_changes(&diff), diff.scale), (vec!["A.m3"], 0.5));
    assert!(diff.is_regression(&diff.changes[0].own, 0.02) && !diff.is_regression(&diff.changes[0].own, 0.1));
}

#[test]
fn the_basis_says_what_is_held_equal() {
    let before = Writer::new(1).cpu(0, "main", "A.f", 1000).chunk(SECOND, "1 ms").profile();
    let after = Writer::new(1).cpu(0, "main", "A.f", 4000).chunk(2 * SECOND, "1 ms").profile();
    assert_eq!(
        [Basis::Time, Basis::Share, Basis::Total].map(|basis| cpu(&before, &after, basis).scale),
        [2.0, 4.0, 1.0]
    );
}

#[test]
fn a_renumbered_lambda_is_the_same_method() {
    let profile = |frames| Writer::new(1).cpu(0, "main", frames, 1000).chunk(SECOND, "1 ms").profile();
    let (before, after) =
        (profile("A$$Lambda$7/0x0001.run|A.lambda$f$0"), profile("A$$Lambda/0x0002.run|A.lambda$f$3"));
    assert_eq!(cpu(&before, &after, Basis::Time).stacks.len(), 1);
}

#[test]
fn an_event_without_samples_is_compared_only_if_it_was_recorded() {
    let mut after = Writer::new(1);
    (0..200).for_each(|_| _ = after.lock(0, "A.f", MS));
    let after = after.chunk(SECOND, "1 ms").profile();
    let diffs = |enabled| {
        let before = Writer::new(1).setting(&MONITOR_ENTER, "enabled", enabled).chunk(SECOND, "1 ms").profile();
        compare(Pair { before: &before, after: &after }, Basis::Time)
    };
    assert!(diffs("false").is_empty());
    assert!(matches!(&diffs("true")[..], [diff] if diff.measure == Measure::Lock && diff.total.is_real()));
}
