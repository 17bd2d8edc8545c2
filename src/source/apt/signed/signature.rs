//! Checking OpenPGP signatures against a set of keys, as gpgv does for apt.

use pgp::composed::{
    CleartextSignedMessage, Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey,
};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureType};
use pgp::ser::Serialize;
use pgp::types::{KeyDetails, Tag, Timestamp, VerifyingKey};

use crate::support::error::{Result, error};
use crate::support::text;

const ARMOUR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

#[derive(Default)]
pub struct Keys(Vec<SignedPublicKey>);

/// Text that claims to be signed.
pub struct Signed {
    text: Vec<u8>,
    signatures: Vec<Signature>,
}

/// The later are the more telling.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    UnknownKey,
    ExpiredKey,
    ExpiredSignature,
    RevokedKey,
    WeakHash,
    BadSignature,
}

impl Keys {
    /// Binary, or any number of armoured blocks. What is no key is left out.
    pub fn parse(bytes: &[u8]) -> Self {
        // A packet starts with a high byte, though not with one of a byte order mark.
        let may_be_text = Some(bytes).filter(|it| !matches!(it, [0x80..0xef, ..]));
        let armoured = may_be_text.and_then(|it| text::decode(it).ok());
        let blocks: Vec<Vec<u8>> = match armoured {
            Some(text) => {
                text.split(ARMOUR).skip(1).map(|it| [ARMOUR, it].concat().into()).collect()
            }
            None => vec![bytes.to_vec()],
        };
        let read = blocks.iter().filter_map(|it| SignedPublicKey::from_reader_many(&it[..]).ok());
        // A parser that has lost its place could report faults for ever.
        Self(read.flat_map(|(keys, _)| keys.take(10_000).flatten()).collect())
    }

    /// Those whose primary key has one of these fingerprints, in hex, with or without spaces.
    pub fn pinned_by(mut self, fingerprints: &[String]) -> Self {
        self.0.retain(|key| {
            let own = format!("{:X}", key.fingerprint());
            fingerprints.iter().any(|it| it.replace(' ', "").eq_ignore_ascii_case(&own))
        });
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().filter_map(|key| key.to_bytes().ok()).flatten().collect()
    }
}

impl Signed {
    pub fn inline(bytes: &[u8]) -> Result<Self> {
        let (message, _) = CleartextSignedMessage::from_armor(bytes)
            .map_err(|_| error!(Source, "it is not a signed message"))?;
        Ok(Self { text: message.signed_text().into(), signatures: message.signatures().to_vec() })
    }

    pub fn detached(text: Vec<u8>, signatures: &[u8]) -> Result<Self> {
        let (read, _) = DetachedSignature::from_reader_many(signatures)
            .map_err(|_| error!(Source, "its Release.gpg is not a signature"))?;
        Ok(Self { text, signatures: read.map_while(Result::ok).map(|it| it.signature).collect() })
    }

    /// Not to be trusted before [`verify`](Self::verify) has passed.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// The fingerprint, or else the ID, of each key that it claims to be signed with.
    pub fn signers(&self) -> String {
        text::list(self.signatures.iter().filter_map(|signature| {
            let id = || Some(hex::encode_upper(signature.issuer_key_id().first()?));
            signature.issuer_fingerprint().first().map(|it| format!("{it:X}")).or_else(id)
        }))
    }

    /// One good signature is enough: an archive also signs with keys that are newer than ours.
    pub fn verify(&self, keys: &Keys) -> Result<(), Refusal> {
        let mut worst = Refusal::UnknownKey;
        for signature in &self.signatures {
            let verdicts: Vec<_> = keys.0.iter().map(|it| self.verify_one(signature, it)).collect();
            // A keyring may hold a key both from before and from after its revocation.
            if verdicts.contains(&Ok(())) && !verdicts.contains(&Err(Refusal::RevokedKey)) {
                return Ok(());
            }
            worst = verdicts.into_iter().filter_map(Result::err).fold(worst, Ord::max);
        }
        Err(worst)
    }

    fn verify_one(&self, signature: &Signature, key: &SignedPublicKey) -> Result<(), Refusal> {
        if is_issuer(&key.primary_key, signature) {
            self.check(signature, &key.primary_key)?;
        } else {
            let subkey = key.public_subkeys.iter().find(|it| is_issuer(&it.key, signature));
            let subkey = subkey.ok_or(Refusal::UnknownKey)?;
            check_subkey(subkey, key)?;
            self.check(signature, &subkey.key)?;
        }
        check_primary(key)
    }

    fn check(&self, signature: &Signature, key: &impl VerifyingKey) -> Result<(), Refusal> {
        use HashAlgorithm::{Md5, Ripemd160, Sha1};
        if matches!(signature.hash_alg(), Some(Md5 | Sha1 | Ripemd160)) {
            return Err(Refusal::WeakHash);
        }
        signature.verify(key, &self.text[..]).map_err(|_| Refusal::BadSignature)?;

        let life = signature.signature_expiration_time().and_then(|it| it.as_secs());
        match signature.created().is_some_and(|created| has_ended(created, life)) {
            true => Err(Refusal::ExpiredSignature),
            false => Ok(()),
        }
    }
}

fn is_issuer(key: &impl KeyDetails, signature: &Signature) -> bool {
    signature.issuer_fingerprint().contains(&&key.fingerprint())
        || signature.issuer_key_id().contains(&&key.legacy_key_id())
}

fn check_primary(key: &SignedPublicKey) -> Result<(), Refusal> {
    let (primary, details) = (&key.primary_key, &key.details);
    if details.revocation_signatures.iter().any(|it| it.verify_key(primary).is_ok()) {
        return Err(Refusal::RevokedKey);
    }

    let of_users = details.users.iter().flat_map(|user| {
        let own = user.signatures.iter().filter(|it| is_issuer(primary, it));
        own.filter(|it| it.verify_certification(primary, Tag::UserId, &user.id).is_ok())
    });
    let direct = || details.direct_signatures.iter().filter(|it| it.verify_key(primary).is_ok());
    let newest = newest(of_users).or_else(|| newest(direct()));
    check_life(primary, newest.ok_or(Refusal::UnknownKey)?)
}

/// Anyone can append a subkey to a key, so it counts only if the two have signed each other.
fn check_subkey(subkey: &SignedPublicSubKey, key: &SignedPublicKey) -> Result<(), Refusal> {
    let is_primarys =
        |it: &&Signature| it.verify_subkey_binding(&key.primary_key, &subkey.key).is_ok();
    let bindings: Vec<&Signature> = subkey.signatures.iter().filter(is_primarys).collect();
    if bindings.iter().any(|it| it.typ() == Some(SignatureType::SubkeyRevocation)) {
        return Err(Refusal::RevokedKey);
    }

    let is_mutual = |binding: &&Signature| {
        let back = binding.embedded_signature().filter(|_| binding.key_flags().sign());
        back.is_some_and(|it| it.verify_primary_key_binding(&subkey.key, &key.primary_key).is_ok())
    };
    let binding = newest(bindings.into_iter()).filter(is_mutual);
    check_life(&subkey.key, binding.ok_or(Refusal::UnknownKey)?)
}

fn newest<'a>(signatures: impl Iterator<Item = &'a Signature>) -> Option<&'a Signature> {
    signatures.max_by_key(|it| it.created().map(Timestamp::as_secs))
}

fn check_life(key: &impl KeyDetails, binding: &Signature) -> Result<(), Refusal> {
    match has_ended(key.created_at(), binding.key_expiration_time().and_then(|it| it.as_secs())) {
        true => Err(Refusal::ExpiredKey),
        false => Ok(()),
    }
}

fn has_ended(start: Timestamp, life: Option<u32>) -> bool {
    life.is_some_and(|life| start.as_secs().saturating_add(life) < Timestamp::now().as_secs())
}
