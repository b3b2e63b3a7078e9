//! Listening on TCP and Unix sockets.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
#[cfg(unix)]
use std::path::{Path, PathBuf};

use mio::event::Source;
use mio::net::TcpListener;
#[cfg(unix)]
use mio::net::UnixListener;

use crate::error::{Error, Result};

pub(super) trait ClientStream: Read + Write + Source {}

impl<T: Read + Write + Source> ClientStream for T {}

pub(super) struct Accepted {
    pub stream: Box<dyn ClientStream>,
    /// The client's address and the server's, as CLIENT LIST gives them.
    pub addresses: [String; 2],
}

pub(super) trait SocketListener: Source + Send {
    /// Accepts a connection. Gives `None` for one that could not be set up, and is closed again.
    fn next(&self) -> io::Result<Option<Accepted>>;
}

/// Listens on a TCP address, and returns the listener with the address that it was bound to.
pub(super) fn tcp(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(address).and_then(|it| it.local_addr().map(|at| (it, at)));
    bound.map_err(|source| Error::io(&format!("listen on {address}"), source))
}

impl SocketListener for TcpListener {
    fn next(&self) -> io::Result<Option<Accepted>> {
        let (stream, peer) = self.accept()?;
        let ours = stream.set_nodelay(true).and_then(|()| stream.local_addr()).ok();
        let addresses = ours.map(|ours| [peer, ours].map(|address| address.to_string()));
        Ok(addresses.map(|addresses| Accepted { stream: Box::new(stream), addresses }))
    }
}

/// A socket's file, which is removed when this is dropped.
#[cfg(unix)]
pub(super) struct SocketFile(PathBuf);

#[cfg(unix)]
impl Drop for SocketFile {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.0);
    }
}

/// Listens on a Unix socket that only this user can reach. It replaces a socket that a killed
/// server left behind, and no other file.
#[cfg(unix)]
pub(super) fn unix(path: &Path) -> Result<(UnixListener, SocketFile)> {
    use std::os::unix::fs::{FileTypeExt, PermissionsExt};

    let bind = || {
        let is_refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
        if path.symlink_metadata().is_ok_and(|it| it.file_type().is_socket())
            && mio::net::UnixStream::connect(path).is_err_and(is_refused)
        {
            std::fs::remove_file(path)?;
        }
        let listener = UnixListener::bind(path)?;
        let file = SocketFile(std::path::absolute(path)?);
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o600))?;
        Ok((listener, file))
    };
    bind().map_err(|source| Error::io(&format!("listen on {}", path.display()), source))
}

#[cfg(unix)]
impl SocketListener for UnixListener {
    fn next(&self) -> io::Result<Option<Accepted>> {
        let stream = self.accept()?.0;
        let Ok(ours) = self.local_addr() else { return Ok(None) };
        let address = format!("{}:0", ours.as_pathname().unwrap_or("".as_ref()).display());
        Ok(Some(Accepted { stream: Box::new(stream), addresses: [address.clone(), address] }))
    }
}
