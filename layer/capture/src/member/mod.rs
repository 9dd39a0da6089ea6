//! What a member of a description can do, and the macro that declares a struct of members.

mod json;
mod native;

pub use json::{Decoder, Encoder, Invalid, Json, Members};
pub(crate) use json::{camel_case, members_of};
pub use native::{Array, Native};
pub(crate) use native::{join_counts, slice};

/// Declares owned structs, each with its JSON form and, after `=`, the Vulkan struct it mirrors.
///
/// A member is `name: Type`, followed where needed by:
/// - `as "jsonName"`, if Fossilize does not call it `name` in camel case;
/// - `= field` or `= pointer[count]`, if Vulkan does not call it `name`;
/// - `if |raw, reader| …`, if Vulkan may ignore it. An ignored member can hold garbage, so it is
///   never read and stays at its default.
///
/// Members in a block after `+` are in the JSON but not in the Vulkan struct.
macro_rules! structs {
    ($(
        $(#[$doc:meta])*
        $name:ident $(= $raw:ty)? { $($members:tt)* } $(+ { $($extra:tt)* })?;
    )*) => {$(
        $crate::member::owned_struct! { $(#[$doc])* $name { $($members)* $($($extra)*)? } }
        $crate::member::native_struct! { $name [$($raw)?] { $($members)* } }
    )*};
}

macro_rules! owned_struct {
    ($(#[$doc:meta])* $name:ident {$(
        $(#[$member_doc:meta])*
        $member:ident: $type:ty $(as $json:literal)?
        $(= $($field:ident).+ $([$count:ident])? $(if $used:expr)?)?,
    )*}) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default)]
        pub struct $name {
            $($(#[$member_doc])* pub $member: $type,)*
        }

        impl $crate::member::Json for $name {
            fn fingerprint(&self, bytes: &mut Vec<u8>) {
                $(self.$member.fingerprint(bytes);)*
            }

            fn encode(&self, encoder: &mut $crate::member::Encoder) -> serde_json::Value {
                let mut members = $crate::member::Members::new();
                $(
                    let name = $crate::member::json_name!($member $($json)?);
                    self.$member.put(name, &mut members, encoder);
                )*
                members.into()
            }

            fn decode(
                value: &serde_json::Value,
                decoder: &$crate::member::Decoder,
            ) -> Result<Self, $crate::member::Invalid> {
                let members = $crate::member::members_of(value)?;
                Ok(Self {$(
                    $member: {
                        let name = $crate::member::json_name!($member $($json)?);
                        <$type>::member(name, members, decoder)?
                    },
                )*})
            }
        }
    };
}

macro_rules! json_name {
    ($member:ident $json:literal) => {
        $json
    };
    ($member:ident) => {{
        const NAME: &str = $crate::member::camel_case(stringify!($member)).as_str();
        NAME
    }};
}

macro_rules! native_struct {
    ($name:ident [] $members:tt) => {};
    ($name:ident [$raw:ty] {$(
        $(#[$member_doc:meta])*
        $member:ident: $type:ty $(as $json:literal)?
        $(= $($field:ident).+ $([$count:ident])? $(if $used:expr)?)?,
    )*}) => {
        impl $crate::member::Native for $name {
            type Raw = $raw;

            unsafe fn read(raw: &$raw, reader: &$crate::live::Reader) -> Self {
                let mut owned = Self::default();
                $(
                    let rules: &[fn(&$raw, &$crate::live::Reader) -> bool] = &[$($($used)?)?];
                    if rules.iter().all(|used| used(raw, reader)) {
                        // SAFETY: the caller vouches for each member that Vulkan does not ignore.
                        owned.$member = unsafe {
                            $crate::member::read_member!(
                                raw, reader, $member $(= $($field).+ $([$count])?)?
                            )
                        };
                    }
                )*
                owned
            }

            fn write(&self, builder: &mut $crate::live::Builder) -> ash::prelude::VkResult<$raw> {
                let mut raw = <$raw>::default();
                $($crate::member::write_member!(
                    self, raw, builder, $member $(= $($field).+ $([$count])?)?
                );)*
                Ok(raw)
            }
        }
    };
}

macro_rules! read_member {
    ($raw:ident, $reader:ident, $member:ident) => {
        $crate::member::read_member!($raw, $reader, $member = $member)
    };
    ($raw:ident, $reader:ident, p_next = $field:ident) => {
        $crate::describe::Chain::read($raw.$field, $reader)
    };
    ($raw:ident, $reader:ident, $member:ident = $pointer:ident[$count:ident]) => {
        $crate::member::Array::read($raw.$pointer, $raw.$count as usize, $reader)
    };
    ($raw:ident, $reader:ident, $member:ident = $($field:ident).+) => {
        $crate::member::Native::read(&$raw.$($field).+, $reader)
    };
}

macro_rules! write_member {
    ($owned:ident, $raw:ident, $builder:ident, $member:ident) => {
        $crate::member::write_member!($owned, $raw, $builder, $member = $member)
    };
    ($owned:ident, $raw:ident, $builder:ident, p_next = $field:ident) => {
        $raw.$field = $owned.$field.write($builder)?
    };
    ($owned:ident, $raw:ident, $builder:ident, $member:ident = $pointer:ident[$count:ident]) => {
        let (pointer, count) = $crate::member::Array::write(&$owned.$member, $builder)?;
        $raw.$pointer = pointer;
        $raw.$count = $crate::member::join_counts($raw.$count as usize, count) as _;
    };
    ($owned:ident, $raw:ident, $builder:ident, $member:ident = $($field:ident).+) => {
        $raw.$($field).+ = $crate::member::Native::write(&$owned.$member, $builder)?
    };
}

pub(crate) use {json_name, native_struct, owned_struct, read_member, structs, write_member};
