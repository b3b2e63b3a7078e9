//! Helpers for the fuzz targets, which use only rungdb's public API and what `docs/format.md` says.

use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use libfuzzer_sys::arbitrary::{self, Arbitrary, Unstructured};
use rungdb::{Db, Durability, Indexing, Options, Upkeep, split_command};

/// Returns the text of all files in a folder of `tests`, concatenated in order of name.
pub fn texts_in(folder: &str) -> String {
    let folder = std::fs::read_dir(format!("{}/../tests/{folder}", env!("CARGO_MANIFEST_DIR")));
    let mut paths = Vec::from_iter(folder.unwrap().map(|entry| entry.unwrap().path()));
    paths.sort();
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

/// The commands of the test transcripts, which cover every option. Targets take words and data from
/// them.
pub static COMMANDS: LazyLock<Vec<Vec<rungdb::Bytes>>> = LazyLock::new(|| {
    let text = texts_in("transcripts");
    text.lines().filter_map(|line| split_command(line.strip_prefix("> ")?).ok()).collect()
});

/// The [`specimens`] that are not encrypted.
pub static SPECIMENS: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| specimens(&options()));

/// Two files with keys of every type. The first was closed. The second is as a crash leaves it,
/// with more writes in its WAL.
pub fn specimens(options: &Options) -> [Vec<u8>; 2] {
    let file = tempfile::NamedTempFile::new().unwrap();
    let fill = |db: &Db| run_all(db, include_str!("specimen.txt"), [b'x'; 1100]);
    let db = options.open(&file).unwrap();
    fill(&db);
    db.compact().unwrap();
    db.close().unwrap();
    let closed = std::fs::read(&file).unwrap();
    let db = options.open(&file).unwrap();
    fill(&db);
    [closed, std::fs::read(&file).unwrap()]
}

/// Changes to a file's bytes.
#[derive(Debug)]
pub struct Damage {
    /// Whether the header's checksums are corrected, which lets the changes reach the code that reads
    /// its fields.
    corrects_header: bool,
    /// A page, an offset in it, and the bytes to write there.
    patches: Vec<(u8, u16, Vec<u8>)>,
    /// The length to truncate to.
    cut: Option<u32>,
}

impl Arbitrary<'_> for Damage {
    fn arbitrary(input: &mut Unstructured) -> arbitrary::Result<Self> {
        let (corrects_header, patches, cut) = input.arbitrary()?;
        Ok(Self { corrects_header, patches, cut })
    }
}

impl Damage {
    pub fn apply(self, bytes: &mut Vec<u8>) {
        for (page, offset, new) in self.patches {
            let at = (usize::from(page) * 4096 + usize::from(offset) % 4096) % bytes.len();
            bytes[at..].iter_mut().zip(new).for_each(|(byte, new)| *byte = new);
        }
        if self.corrects_header {
            edit_header(bytes, |_| {});
        }
        bytes.truncate(self.cut.map_or(usize::MAX, |cut| cut as usize));
    }
}

/// Applies `edit` to both slots of a file's header, and corrects their checksums.
pub fn edit_header(bytes: &mut [u8], edit: impl Fn(&mut [u8])) {
    for slot in [0, 4096] {
        let (fields, checksum) = bytes[slot..][..128].split_at_mut(124);
        edit(fields);
        checksum.copy_from_slice(&crc32fast::hash(fields).to_le_bytes());
    }
}

/// Options for fast, repeatable runs: periodic fsync, no background loading, and a fixed clock.
pub fn options() -> Options {
    let options = Db::options().durability(Durability::Periodic).indexing(Indexing::FirstUse);
    options.clock(|| UNIX_EPOCH + Duration::from_secs(1_800_000_000))
}

/// Runs each line as a command, with `key` in place of `%`, and ignores the replies.
fn run_all(db: &Db, lines: &str, key: impl AsRef<[u8]>) {
    for words in lines.lines().map(|line| split_command(line).unwrap()) {
        _ = db.execute(words.iter().map(|word| if word == "%" { key.as_ref() } else { word }));
    }
}

/// Reads and changes every key with the commands in `probes.txt`, and ignores the replies.
pub fn probe(db: &Db) {
    for key in db.keys("*").unwrap_or_default() {
        run_all(db, include_str!("probes.txt"), key);
    }
}

/// Checks, recovers, opens and probes a file that holds `bytes`. Any step may fail, but none may
/// panic or hang, and a recovered file must pass a check.
pub fn exercise(bytes: &[u8], is_verified: bool) {
    let folder = tempfile::tempdir().unwrap();
    let [file, saved] = ["file", "saved"].map(|name| folder.path().join(name));
    std::fs::write(&file, bytes).unwrap();
    if Upkeep::new().check(&file).is_ok_and(|report| !report.problems.is_empty())
        && Upkeep::new().recover(&file, &saved).is_ok()
    {
        assert_eq!(Upkeep::new().check(&saved).unwrap().problems, []);
    }
    let options = options().verify_up_to(if is_verified { u64::MAX } else { 0 });
    let Ok(db) = options.open(&file) else { return };
    probe(&db);
    _ = db.close();
}
