//! Importing whole keys of any type, from the formats that the library reads.

use std::io::Read;

use anyhow::{Result, anyhow, ensure};
use rungdb::Db;
use rungdb::interchange::{Copied, Format, Transfer};
use serde_json::json;

use super::{Import, ImportFormat};
use crate::arguments::Flags;
use crate::{open, redis_files, show, suggest};

impl Import {
    /// Whether the source, whose first bytes are `start`, is to be read as Redis commands.
    pub(super) fn is_commands(&self, start: &[u8]) -> Result<bool> {
        if let Some(format) = self.format {
            return Ok(format == ImportFormat::Resp);
        }
        redis_files::refuse_part(&self.source)?;
        Ok(redis_files::has_commands(&self.source, start))
    }

    /// Imports JSON Lines, RDB or RESP, and returns the summary to print.
    pub(super) fn import_keys(
        &self,
        db: &Db,
        format: Format,
        source: impl Read,
        flags: Flags,
    ) -> Result<String> {
        self.transfer(format, flags, |transfer| match format {
            Format::Resp => transfer.replay(db, [("", source)]),
            _ => transfer.import(db, format, source),
        })
    }

    /// Imports the source if it is the folder or manifest of an append-only file, and then returns
    /// the summary to print.
    pub(super) fn import_aof_folder(&self, flags: Flags) -> Result<Option<String>> {
        if self.source == *"-" || self.format.is_some_and(|format| format != ImportFormat::Resp) {
            return Ok(None);
        }
        let failed = |error| anyhow!("{}: {error}; nothing was imported", self.source.display());
        let Some(files) = redis_files::open_folder(&self.source).map_err(failed)? else {
            return Ok(None);
        };
        open::for_import(&self.file, flags.writing, |db| {
            let replay = |it: &mut Transfer| it.replay(db, files);
            self.transfer(Format::Resp, flags, replay).map(Some).map_err(failed)
        })
    }

    /// Runs `import` with the options that the flags give, and reports its result.
    fn transfer(
        &self,
        format: Format,
        flags: Flags,
        import: impl FnOnce(&mut Transfer) -> rungdb::Result<Copied>,
    ) -> Result<String> {
        let name = match format {
            Format::Rdb => "RDB",
            Format::Resp => "RESP",
            _ => "JSON Lines",
        };
        ensure!(
            !self.has_table_flags(),
            "it is {name}, to which the flags for tables do not apply"
        );
        let pattern = self.pattern.as_ref().map_or(&b"*"[..], |pattern| pattern.as_encoded_bytes());
        let mut transfer = Transfer::new().pattern(pattern).overwrite(self.overwrite);
        if let Some(number) = self.db {
            transfer = transfer.database(number);
        }
        let Copied { keys, expired, skipped, warnings, .. } =
            import(&mut transfer.skip_unsupported(self.skip_unsupported)).map_err(suggest::flag)?;
        show::left_out(&skipped, &warnings);
        if expired > 0 {
            show::note(format_args!("left out {} that had expired", show::count(expired, "key")));
        } else if keys == 0 && self.pattern.is_some() {
            show::note(suggest::no_match(pattern));
        }
        Ok(if flags.json {
            let mut counts = json!({ "keys": keys, "expired": expired });
            if format != Format::JsonLines {
                counts["skipped"] = json!(skipped);
                counts["warnings"] = json!(warnings);
            }
            counts.to_string()
        } else {
            format!("imported {}", show::count(keys, "key"))
        })
    }
}
