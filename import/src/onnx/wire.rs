//! Declares protobuf messages that keep the fields they do not know, which prost's own drop.

use bytes::Buf;
use prost::DecodeError;
use prost::encoding::{self, DecodeContext, WireType};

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
