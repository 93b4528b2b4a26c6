//! TLS 1.3 that needs no set-up besides the token.
//!
//! Both sides derive the same Ed25519 key from the token. The server presents it in a self-signed certificate, and the
//! client accepts no other key, so a handshake completes only with a server that has the token. The client then proves
//! itself as it does in plain HTTP, with its `Authorization` header.

use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::Result;
use aws_lc_rs::pbkdf2;
use aws_lc_rs::signature::Ed25519KeyPair;
use rcgen::{CertificateParams, DnType, KeyPair, PublicKeyData};
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::version::TLS13;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, PeerIncompatible, ServerConfig, SignatureScheme};

use super::Token;

/// This constant and the next are a part of the protocol: with other values, two releases would derive different keys.
const SALT: &[u8] = b"zcoder remote tls 1";
/// Anyone who reaches the port is shown the public key, and can try guesses of the token against it offline. That is
/// hopeless for a random token. The iterations are for one that a person has made up.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

/// Derives the TLS key from the token, which is slow by design and takes some tenths of a second.
fn derive_key(token: &Token) -> Result<KeyPair> {
    let mut seed = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ITERATIONS, SALT, token.secret().as_bytes(), &mut seed);
    let pkcs8 = Ed25519KeyPair::from_seed_unchecked(&seed)?.to_pkcs8v1()?;
    Ok(KeyPair::try_from(pkcs8.as_ref())?)
}

pub fn server_config(token: &Token) -> Result<ServerConfig> {
    let key = derive_key(token)?;
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, "zcoder-gui");
    let certificate = parameters.self_signed(&key)?;
    let mut config = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
        .with_protocol_versions(&[&TLS13])?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], key.into())?;
    // Our client resumes no session.
    config.send_tls13_tickets = 0;
    Ok(config)
}

pub fn client_config(token: &Token) -> Result<ClientConfig> {
    let provider = crypto::aws_lc_rs::default_provider();
    let verifier = PinnedKeyVerifier {
        public_key_info: derive_key(token)?.subject_public_key_info(),
        algorithms: provider.signature_verification_algorithms,
    };
    let mut config = ClientConfig::builder_with_provider(provider.into())
        .with_protocol_versions(&[&TLS13])?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    // The server proves itself anew on every connection.
    config.resumption = Resumption::disabled();
    Ok(config)
}

/// Accepts a server that holds one particular key, whatever names, dates and issuer its certificate has.
#[derive(Debug)]
struct PinnedKeyVerifier {
    /// The key's `SubjectPublicKeyInfo`, in DER.
    public_key_info: Vec<u8>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for PinnedKeyVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp_response: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let presented = ParsedCertificate::try_from(certificate)?.subject_public_key_info();
        if presented.as_ref() == self.public_key_info {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::ApplicationVerificationFailure.into())
        }
    }

    /// Anyone can copy the certificate. This signature is what shows that the server has the private key.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls12_signature(
        &self,
        _message: &[u8],
        _certificate: &CertificateDer<'_>,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(PeerIncompatible::Tls12NotOffered.into())
    }

    /// Offers every scheme, so that a server with another kind of key is reported as the wrong server.
    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
