//! Declares protobuf messages that keep the fields they do not know, which prost's own drop.

use actlow_ir::Error;
use bytes::Buf;
use prost::DecodeError;
use prost::encoding::{self, DecodeContext, WireType};

/// A message whose memory, once decoded, can be told beforehand.
pub(super) trait Footprint: Sized {
    /// That of the field with this tag, less any text or data that it holds.
    fn of_field(tag: u32, contents: &[u8], depth: usize) -> usize;
}

/// Two bytes can decode to a message of several hundred, so the size of a file is no bound.
pub(super) fn check_footprint<M: Footprint>(bytes: &[u8]) -> Result<(), Error> {
    match footprint::<M>(bytes, 0) <= 1 << 30 {
        true => Ok(()),
        false => Err(Error::new(
            "its nodes and declarations take more than the limit of 1 GiB in memory",
        )),
    }
}

/// Stops at what is malformed or nests too deep, which decoding then refuses.
pub(super) fn footprint<M: Footprint>(mut bytes: &[u8], depth: usize) -> usize {
    const PROSTS_DEEPEST: usize = 100;
    let mut total = size_of::<M>();
    while depth <= PROSTS_DEEPEST
        && let Ok((tag, wire)) = encoding::decode_key(&mut bytes)
    {
        let mut contents = bytes;
        if encoding::skip_field(wire, tag, &mut bytes, DecodeContext::default()).is_err() {
            break;
        }
        contents = &contents[..contents.len() - bytes.len()];
        if wire == WireType::LengthDelimited && encoding::decode_varint(&mut contents).is_ok() {
            total += M::of_field(tag, contents, depth + 1);
        }
    }
    total
}

/// Appends the field that `buf` is at to `kept`.
pub(super) fn keep(
    kept: &mut Vec<u8>,
    tag: u32,
    wire: WireType,
    buf: &mut impl Buf,
    context: DecodeContext,
) -> Result<(), DecodeError> {
    macro_rules! copy {
        ($codec:ident, $ty:ty) => {{
            let mut value = <$ty>::default();
            encoding::$codec::merge(wire, &mut value, buf, context)?;
            encoding::$codec::encode(tag, &value, kept);
        }};
    }
    match wire {
        WireType::Varint => copy!(uint64, u64),
        WireType::ThirtyTwoBit => copy!(fixed32, u32),
        WireType::SixtyFourBit => copy!(fixed64, u64),
        // ONNX has no groups, so this codec refuses them.
        _ => copy!(bytes, Vec<u8>),
    }
    Ok(())
}

/// One step of handling a field that is `optional`, `repeated` or `packed`.
macro_rules! field {
    (type optional $ty:ty) => { Option<$ty> };
    (type $many:ident $ty:ty) => { Vec<$ty> };
    (footprint message $ty:ty, $contents:expr, $depth:expr) => {
        super::wire::footprint::<$ty>($contents, $depth)
    };
    (footprint $codec:ident $ty:ty, $contents:expr, $depth:expr) => { size_of::<$ty>() };
    (merge optional $codec:ident $slot:expr, $wire:expr, $buf:expr, $context:expr) => {
        prost::encoding::$codec::merge($wire, $slot.get_or_insert_default(), $buf, $context)
    };
    (merge $many:ident $codec:ident $slot:expr, $wire:expr, $buf:expr, $context:expr) => {
        prost::encoding::$codec::merge_repeated($wire, &mut $slot, $buf, $context)
    };
    (encode packed $codec:ident $slot:expr, $tag:expr, $buf:expr) => {
        prost::encoding::$codec::encode_packed($tag, &$slot, $buf)
    };
    (encode $other:ident $codec:ident $slot:expr, $tag:expr, $buf:expr) => {
        prost::encoding::$codec::encode_repeated($tag, $slot.as_slice(), $buf)
    };
    (length packed $codec:ident $slot:expr, $tag:expr) => {
        prost::encoding::$codec::encoded_len_packed($tag, &$slot)
    };
    (length $other:ident $codec:ident $slot:expr, $tag:expr) => {
        prost::encoding::$codec::encoded_len_repeated($tag, $slot.as_slice())
    };
}

/// Each field is `tag name: rule codec Type`, where the codec is one of `prost::encoding`.
macro_rules! messages {
    ($($name:ident { $($tag:literal $field:ident: $rule:ident $codec:ident $ty:ty,)* })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $(pub $field: field!(type $rule $ty),)*
            pub unknown: Vec<u8>,
        }

        impl super::wire::Footprint for $name {
            #[allow(unused_variables, reason = "some messages hold no others")]
            fn of_field(tag: u32, contents: &[u8], depth: usize) -> usize {
                match tag {
                    $($tag => field!(footprint $codec $ty, contents, depth),)*
                    _ => 0,
                }
            }
        }

        impl prost::Message for $name {
            fn encode_raw(&self, buf: &mut impl bytes::BufMut) {
                $(field!(encode $rule $codec self.$field, $tag, buf);)*
                buf.put_slice(&self.unknown);
            }

            fn merge_field(
                &mut self,
                tag: u32,
                wire: prost::encoding::WireType,
                buf: &mut impl bytes::Buf,
                context: prost::encoding::DecodeContext,
            ) -> Result<(), prost::DecodeError> {
                match tag {
                    $($tag => field!(merge $rule $codec self.$field, wire, buf, context),)*
                    _ => super::wire::keep(&mut self.unknown, tag, wire, buf, context),
                }
            }

            fn encoded_len(&self) -> usize {
                self.unknown.len() $(+ field!(length $rule $codec self.$field, $tag))*
            }

            fn clear(&mut self) {
                *self = Self::default();
            }
        }
    )*};
}

pub(super) use {field, messages};
