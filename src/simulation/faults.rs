//! Fault tests: a failed write, resize or fsync at every call to the disk, and a disk that fills
//! up.

use std::io;

use fastrand::Rng;

use super::crashes::CrashImage;
use super::disk::{DiskCall, FaultPlan, SimFile};
use super::lifecycle::{ExpectedStates, ProcessLifecycle};
use super::scale;
use crate::ErrorKind;
use crate::testing::seed;

fn has_failed_sync(lifecycle: &ProcessLifecycle) -> bool {
    lifecycle.disk.state.lock().calls.contains(&DiskCall::FailedSync)
}

/// Runs the workload of `seed` on a disk with `faults`. After a failure, it asserts that reads go
/// on, that writes are refused, and that the engine stops writing to the disk.
fn run_with_faults(start: &CrashImage, seed: u64, faults: FaultPlan) -> ProcessLifecycle {
    fastrand::seed(seed);
    let mut rng = Rng::with_seed(seed);
    let lifecycle = start.restart(faults, &mut rng);
    let is_full = faults.fail.is_none_or(|fail| fail.1 == io::ErrorKind::StorageFull);
    let kind = if is_full { ErrorKind::DiskFull } else { ErrorKind::Io };
    let outcome = lifecycle.open().and_then(|db| {
        let worked = lifecycle.run_random_steps(&db, 40, &mut rng);
        if lifecycle.disk.state.lock().failed_at.is_some() {
            lifecycle.expected().assert_matches(&db).expect("reads go on");
            assert_eq!(db.set("refused", "").unwrap_err().kind(), kind);
            assert_eq!(db.flush().unwrap_err().kind(), kind);
            if !has_failed_sync(&lifecycle) {
                lifecycle.note_synced();
            }
            assert_eq!(db.close().unwrap_err().kind(), kind);
        }
        worked.and_then(|()| lifecycle.close(&db))
    });
    let call_count = lifecycle.calls();
    let failed_at = lifecycle.disk.state.lock().failed_at;
    let later = lifecycle.disk.state.lock().calls
        [failed_at.unwrap_or(usize::MAX).min(call_count)..]
        .to_vec();
    // One write is allowed: a checkpoint's may be under way when a concurrent commit fails.
    assert!(
        later.iter().filter(|call| !matches!(call, DiskCall::Sync(_))).count() <= 1,
        "it went on writing"
    );
    assert!(
        !has_failed_sync(&lifecycle) || !later.iter().any(|call| matches!(call, DiskCall::Sync(_))),
        "it synced again"
    );
    if let Err(error) = outcome {
        assert!(failed_at.is_some() && error.kind() == kind, "{error:?}");
        assert!(error.to_string().contains("simulated: cannot "), "{error}");
    }
    lifecycle
}

/// Verifies the file that `lifecycle` left, both as it is and after a crash. Then reopens it
/// without a reboot, writes, crashes and verifies again.
fn reopen_and_crash(lifecycle: &ProcessLifecycle, rng: &mut Rng) {
    let image = CrashImage { file: lifecycle.file(), expected: lifecycle.expected() };
    image.verify(rng);
    CrashImage::new(lifecycle, &lifecycle.file(), lifecycle.calls(), None, rng).verify(rng);
    let lifecycle = image.restart(FaultPlan::default(), rng);
    let db = lifecycle.open().unwrap();
    lifecycle.run_random_steps(&db, 4, rng).unwrap();
    CrashImage::new(&lifecycle, &lifecycle.file(), lifecycle.calls(), None, rng).verify(rng);
}

#[test]
fn after_any_failed_call_reads_go_on_writes_stop_and_nothing_promised_is_lost() {
    survive_faults(1000);
}

/// `RUNGDB_FAULTS` sets another number of faults.
pub(super) fn survive_faults(count: u64) {
    let mut rng = Rng::with_seed(seed());
    let wanted = scale("RUNGDB_FAULTS", count);
    let mut injected = 0;
    let mut start = CrashImage { file: SimFile::default(), expected: ExpectedStates::empty() };
    while injected < wanted {
        let seed = rng.u64(..);
        let faultless = run_with_faults(&start, seed, FaultPlan::default());
        for number in 0..faultless.calls() {
            let kind = [io::ErrorKind::StorageFull, io::ErrorKind::Other][rng.usize(..2)];
            let lifecycle = run_with_faults(
                &start,
                seed,
                FaultPlan { fail: Some((number, kind)), ..FaultPlan::default() },
            );
            assert!(lifecycle.disk.state.lock().failed_at.is_some());
            reopen_and_crash(&lifecycle, &mut rng);
            injected += 1;
        }
        // The next round starts with recovery.
        let calls = faultless.disk.state.lock().calls.clone();
        let cut = rng.usize(calls.len() / 2..calls.len());
        calls[..cut].iter().for_each(|call| start.file.perform(call));
        start = CrashImage::new(&faultless, &start.file, cut, None, &mut rng);
    }
    println!("{injected} faults survived");
}

#[test]
fn a_full_disk_can_still_be_read_and_is_written_again_once_there_is_room() {
    let mut rng = Rng::with_seed(seed());
    for _ in 0..30 {
        let full =
            FaultPlan { capacity: Some(rng.usize(100_000..400_000)), ..FaultPlan::default() };
        let mut image = CrashImage { file: SimFile::default(), expected: ExpectedStates::empty() };
        let filled = (0..200).find_map(|_| {
            let lifecycle = run_with_faults(&image, rng.u64(..), full);
            image = CrashImage { file: lifecycle.file(), expected: lifecycle.expected() };
            let has_failed = lifecycle.disk.state.lock().failed_at.is_some();
            has_failed.then_some(lifecycle)
        });
        reopen_and_crash(&filled.expect("the disk fills up"), &mut rng);
    }
}
