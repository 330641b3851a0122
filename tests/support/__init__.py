"""What tests share: real servers, real services, waits and a faulty network."""
