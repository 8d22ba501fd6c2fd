//! `#[derive(Record)]` and `#[derive(Pod)]`, which the crate `farside` exports.
//!
//! Invariant: the code of a record has no `unsafe`. It builds each value from checked fields.

#![forbid(unsafe_code)]

mod pod;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Ident, Result};

/// Implements `Record` for a struct whose fields are all records, or for an enum without fields.
#[proc_macro_derive(Record)]
pub fn record(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input).and_then(derive).unwrap_or_else(Error::into_compile_error).into()
}

/// Implements `Pod` for a `Copy` struct that has `#[repr(C)]` or `#[repr(transparent)]`, only `Pod`
/// fields, and no padding. It also implements bytemuck's `Zeroable`, unless that is derived too.
#[proc_macro_derive(Pod, attributes(bytemuck))]
pub fn pod(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input).and_then(pod::derive).unwrap_or_else(Error::into_compile_error).into()
}

fn derive(DeriveInput { ident, generics, data, .. }: DeriveInput) -> Result<TokenStream> {
    let refuse = |why| Err(Error::new(ident.span(), why));
    let items = match data {
        _ if !generics.params.is_empty() => {
            return refuse("a record cannot be generic: name the types of its fields");
        }
        Data::Struct(it) if !it.fields.is_empty() => structure(&it.fields),
        Data::Enum(it) if it.variants.iter().all(|it| matches!(it.fields, Fields::Unit)) => {
            enumeration(&ident, &it)
        }
        _ => return refuse("a record is a struct with fields, or an enum without any"),
    };
    Ok(quote!(#[automatically_derived] impl ::farside::Record for #ident { #items }))
}

fn structure(fields: &Fields) -> TokenStream {
    let names: Vec<_> = fields.members().collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    quote! {
        type Packed =
            [u8; #(::core::mem::size_of::<<#types as ::farside::Record>::Packed>())+*];

        fn layout() -> ::farside::Layout {
            ::farside::fields::layout([#(<#types as ::farside::Record>::layout()),*])
        }

        fn pack(&self) -> Self::Packed {
            let mut packed = [0; ::core::mem::size_of::<<Self as ::farside::Record>::Packed>()];
            let rest = &mut &mut packed[..];
            #(::farside::fields::put(rest, &self.#names);)*
            packed
        }

        fn unpack(packed: &Self::Packed) -> ::core::result::Result<Self, ::farside::DataError> {
            let rest = &mut &packed[..];
            ::core::result::Result::Ok(Self { #(#names: ::farside::fields::take(rest)?),* })
        }
    }
}

fn enumeration(name: &Ident, data: &DataEnum) -> TokenStream {
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    let name = name.to_string();
    quote! {
        type Packed = i32;

        fn layout() -> ::farside::Layout {
            ::farside::Layout::of::<i32>()
        }

        fn pack(&self) -> i32 {
            match *self {
                #(Self::#variants => const { ::farside::fields::narrow(Self::#variants as i128) },)*
            }
        }

        fn unpack(packed: &i32) -> ::core::result::Result<Self, ::farside::DataError> {
            let value = i64::from(*packed);
            #(if value == Self::#variants as i64 {
                return ::core::result::Result::Ok(Self::#variants);
            })*
            ::core::result::Result::Err(::farside::DataError::Invalid { name: #name, value })
        }
    }
}
