//! One connection to a server, over TCP, TLS or a Unix socket.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use redis::{ConnectionAddr, Parser, RedisResult};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use super::{RedisReply, RedisRequest};

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub(super) struct Connection {
    stream: Box<dyn Stream>,
    parser: Parser,
}

/// Connects to the first of the host's addresses that accepts.
fn connect_tcp(host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    let mut connected = Err(io::Error::other("the host has no address"));
    for address in (host, port).to_socket_addrs()? {
        connected = connected.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    let socket = connected?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))?;
    Ok(socket)
}

impl Connection {
    /// Opens a socket, on which each step may take `timeout`. The TLS handshake is left to the
    /// first request.
    pub fn open(
        address: &ConnectionAddr,
        tls: Option<&Arc<ClientConfig>>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let stream: Box<dyn Stream> = match (address, tls) {
            (ConnectionAddr::Tcp(host, port), None) => Box::new(connect_tcp(host, *port, timeout)?),
            (ConnectionAddr::TcpTls { host, port, .. }, Some(config)) => {
                let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
                let tls = ClientConnection::new(config.clone(), name).map_err(io::Error::other)?;
                Box::new(StreamOwned::new(tls, connect_tcp(host, *port, timeout)?))
            }
            #[cfg(unix)]
            (ConnectionAddr::Unix(path), None) => {
                let socket = std::os::unix::net::UnixStream::connect(path)?;
                socket.set_read_timeout(Some(timeout))?;
                socket.set_write_timeout(Some(timeout))?;
                Box::new(socket)
            }
            _ => return Err(io::ErrorKind::Unsupported.into()),
        };
        Ok(Self { stream, parser: Parser::new() })
    }

    /// Sends all of `requests`, and then reads a reply for each. After an `Err`, the connection
    /// must be dropped.
    pub fn pipeline(&mut self, requests: &[&RedisRequest]) -> RedisResult<Vec<RedisReply>> {
        let packed = Vec::from_iter(requests.iter().map(|request| &request.packed[..])).concat();
        self.stream.write_all(&packed)?;
        self.stream.flush()?;
        requests.iter().map(|request| self.receive(request)).collect()
    }

    fn receive(&mut self, request: &RedisRequest) -> RedisResult<RedisReply> {
        let replies =
            (0..request.replies).map(|_| self.parser.parse_value(&mut self.stream).map(RedisReply));
        let mut replies = replies.collect::<RedisResult<Vec<_>>>()?;
        let refused = replies.iter().position(|reply| reply.as_error().is_some());
        Ok(replies.swap_remove(refused.unwrap_or(request.replies - 1)))
    }
}
