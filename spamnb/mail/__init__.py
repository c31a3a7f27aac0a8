"""One message: MIME, decoding, HTML, identity and stamping. Knows no statistics."""
