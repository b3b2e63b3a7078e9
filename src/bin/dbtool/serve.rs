//! `dbtool serve`.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, anyhow};
use rungdb::server::{Server, ServerOptions};
use rungdb::{ErrorKind, Indexing};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::arguments::Flags;
use crate::{open, secrets, show};

const PASSWORD_VARIABLE: &str = "RUNGDB_PASSWORD";

const EXAMPLES: &str = "\
Examples:
  dbtool serve game.db
  dbtool serve game.db --shared
  dbtool serve game.db --unix game.sock --read-only
  dbtool serve game.db --bind 0.0.0.0 --password-file secret.txt";

/// Serve the file to Redis's clients, until Ctrl-C, SIGTERM or SHUTDOWN
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Serve {
    /// The database, which is created if need be
    file: PathBuf,
    /// The TCP port; 0 takes any that is free [default: 6379]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// An address to listen on. Any but a loopback one needs a password [default: 127.0.0.1]
    #[arg(long, value_name = "IP")]
    bind: Vec<IpAddr>,
    /// Listen on a Unix socket, and on TCP only if that is asked for too
    #[cfg(unix)]
    #[arg(long, value_name = "PATH")]
    unix: Option<PathBuf>,
    /// A file that holds the password, in place of the variable RUNGDB_PASSWORD
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// How many numbered databases there are. Each but 0 is a file beside FILE, made at its first
    /// write
    #[arg(long, value_name = "N", default_value_t = 16)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=16))]
    databases: u8,
    /// Refuse writes, and follow those of an app that has the file open
    #[arg(long)]
    read_only: bool,
}

impl Serve {
    fn password(&self) -> Result<Option<Vec<u8>>> {
        let Some(path) = &self.password_file else {
            return Ok(std::env::var_os(PASSWORD_VARIABLE).map(|it| it.into_encoded_bytes()));
        };
        secrets::read_line(path, "password").map(Some)
    }

    /// The server's options, and the path of its Unix socket if it has one.
    fn options(&self) -> Result<(ServerOptions, Option<&PathBuf>)> {
        let mut options = Server::options().databases(self.databases.into()).allow_shutdown(true);
        #[cfg(unix)]
        let socket = self.unix.as_ref();
        #[cfg(not(unix))]
        let socket = None;
        #[cfg(unix)]
        if let Some(path) = socket {
            options = options.unix(path);
        }
        let port = self.port.unwrap_or(6379);
        for &ip in &self.bind {
            options = options.tcp((ip, port));
        }
        if self.bind.is_empty() && (socket.is_none() || self.port.is_some()) {
            options = options.tcp((Ipv4Addr::LOCALHOST, port));
        }
        if let Some(password) = self.password()? {
            options = options.password(password);
        }
        Ok((options, socket))
    }

    pub fn run(self, flags: Flags) -> Result<()> {
        let (options, socket) = self.options()?;
        let open_options = match self.read_only {
            // Between requests, a shared reader keeps no writer from reusing space or compacting.
            true => open::reading().shared(true),
            false => open::writing(flags.writing).indexing(Indexing::Background),
        };
        open::visit(&open_options, &self.file, |db| {
            // Not before the file is open, so that Ctrl-C ends a prompt for its passphrase.
            let must_stop = Arc::new(AtomicBool::new(false));
            for signal in [SIGINT, SIGTERM] {
                signal_hook::flag::register(signal, must_stop.clone())?;
            }
            let server = options.start(db).map_err(|error| match error.kind() {
                ErrorKind::InvalidInput => {
                    anyhow!("{error}; give one in {PASSWORD_VARIABLE} or with --password-file")
                }
                _ => error.into(),
            })?;
            let tcp = server.addresses().iter().map(ToString::to_string);
            let endpoints =
                Vec::from_iter(tcp.chain(socket.map(|path| path.display().to_string())));
            show::note(format_args!(
                "serving {} on {}",
                self.file.display(),
                endpoints.join(" and ")
            ));
            // The signal handler can only set a flag, so the flag is polled.
            while server.is_running() && !must_stop.load(Relaxed) {
                std::thread::sleep(Duration::from_millis(100));
            }
            Ok(server.stop()?)
        })
    }
}
