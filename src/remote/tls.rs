//! The TLS settings of a client. They are not left to the `redis` crate, which reads the system's
//! certificate store, and fails on any fault in it, even when it is given the authorities to trust.

use std::error::Error;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

/// Certificates and keys, as PEM.
#[derive(Clone, Default)]
pub(super) struct Certificates {
    /// The authorities to trust in place of the system's.
    pub authorities: Option<Vec<u8>>,
    /// The client's own certificate chain, and its private key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

fn parse(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(format!("{what}: the PEM has no certificate")),
        parsed => parsed.map_err(|why| format!("{what}: {why}")),
    }
}

impl Certificates {
    pub fn client_config(&self) -> Result<ClientConfig, Box<dyn Error>> {
        #[allow(deprecated, reason = "the post-quantum one is far slower to build")]
        let ring = rustls::crypto::ring::default_provider();
        // This fails if the process has a provider already, which is then used.
        _ = ring.install_default();
        let provider = CryptoProvider::get_default().ok_or("rustls has no provider")?;
        let config = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(self.roots()?);
        let Some((chain, key)) = &self.identity else { return Ok(config.with_no_client_auth()) };
        let key =
            PrivateKeyDer::from_pem_slice(key).map_err(|why| format!("private key: {why}"))?;
        Ok(config.with_client_auth_cert(parse(chain, "client certificate")?, key)?)
    }

    fn roots(&self) -> Result<RootCertStore, Box<dyn Error>> {
        let mut roots = RootCertStore::empty();
        if let Some(pem) = &self.authorities {
            parse(pem, "authorities")?.into_iter().try_for_each(|root| roots.add(root))?;
            return Ok(roots);
        }
        let system = rustls_native_certs::load_native_certs();
        roots.add_parsable_certificates(system.certs);
        match system.errors.first() {
            Some(why) if roots.is_empty() => Err(format!("the system's store: {why}").into()),
            _ => Ok(roots),
        }
    }
}
