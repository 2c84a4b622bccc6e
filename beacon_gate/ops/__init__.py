"""Operations that span packages."""
