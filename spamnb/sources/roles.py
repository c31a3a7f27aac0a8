"""What a folder or Gmail label is for, by the names that mail programs and providers give it."""

import re
from functools import cache
from typing import Literal, get_args
from unicodedata import normalize

# The last two have names that mention spam, such as "Not spam" and "SpamAssassin".
Role = Literal["junk", "trash", "drafts", "sent", "unsure", "not junk", "about junk"]

NAMES: dict[Role, str] = {
    "junk": """
        Junk, Spam, Junk E-mail, Junk Email, Junk Mail, JunkMail, Junk-E-Mail, Spam Mail, Spambox,
        Junkbox, Bulk, Bulk Mail, Quarantine, Spamverdacht, Unerwünscht, Werbung, Indésirables,
        Indésirable, Courrier indésirable, Pourriel, Pourriels, No deseado, Correo no deseado,
        Correo basura, Correu brossa, Posta indesiderata, Indesiderata, Lixo Eletrônico,
        Lixo eletrónico, E-mail de Lixo, Indesejados, Ongewenst, Ongewenste e-mail, Skräppost,
        Skräp, Uønsket mail, Uønsket e-post, Uønsket post, Uønsket, Søppelpost, Roskaposti,
        Niechciane, Wiadomości-śmieci, Nevyžádaná pošta, Nevyžádaná, Nevyžiadaná pošta,
        Levélszemét, E-mail nedorit, Mesaje nedorite, Neželena pošta, Neželjena pošta,
        Bezvrijedna e-pošta, Rämpspost, Mēstules, Šlamštas, Gereksiz, Gereksiz E-posta,
        İstenmeyen, Önemsiz E-posta, Ανεπιθύμητα, Ανεπιθύμητη αλληλογραφία, Спам,
        Нежелательная почта, Небажана пошта, Нежелана поща, Непожељна пошта, דואר זבל, ספאם,
        البريد غير الهام, الرسائل غير المرغوب فيها, هرزنامه, स्पैम, อีเมลขยะ, จดหมายขยะ, สแปม,
        Thư rác, Email Sampah, 迷惑メール, 垃圾邮件, 垃圾郵件, 垃圾箱, 스팸, 스팸함, 스팸메일함,
        스팸편지함, 정크 메일""",
    "trash": """
        Trash, Bin, Deleted, Deleted Items, Deleted Messages, Wastebasket, Recycle Bin, Rubbish Bin,
        Papierkorb, Gelöscht, Gelöschte Elemente, Gelöschte Objekte, Corbeille, Éléments supprimés,
        Papelera, Elementos eliminados, Eliminados, Paperera, Cestino, Posta eliminata, Lixeira,
        Lixo, Reciclagem, Itens Excluídos, Itens Eliminados, Prullenbak, Prullenmand,
        Verwijderde items, Papperskorg, Papperskorgen, Borttaget, Borttagna objekt, Papirkurv,
        Slettet post, Slettede elementer, Slettet, Roskakori, Poistetut, Kosz, Elementy usunięte,
        Koš, Kôš, Odstraněná pošta, Odstránené položky, Kuka, Törölt elemek, Coș de gunoi,
        Elemente șterse, Smeti, Smeće, Izbrisano, Izbrisane stavke, Prügikast, Miskaste,
        Šiukšlinė, Çöp, Çöp Kutusu, Silinmiş Öğeler, Κάδος απορριμμάτων, Απορρίμματα,
        Διαγραμμένα, Корзина, Удаленные, Удалённые, Кошик, Видалені, Кошче, Изтрити, Отпад, אשפה,
        פריטים שנמחקו, المهملات, العناصر المحذوفة, سطل زباله, ट्रैश, ถังขยะ, รายการที่ถูกลบ,
        Thùng rác, Sampah, Item Terhapus, ゴミ箱, ごみ箱, 削除済みアイテム, 已删除, 已删除邮件,
        废件箱, 废纸篓, 垃圾桶, 刪除的郵件, 휴지통, 지운 편지함""",
    "drafts": """
        Drafts, Draft, Entwürfe, Entwuerfe, Entwurf, Brouillons, Borradores, Esborranys, Bozze,
        Rascunhos, Concepten, Utkast, Kladder, Luonnokset, Szkice, Wersje robocze, Kopie robocze,
        Robocze, Koncepty, Piszkozatok, Ciorne, Schițe, Osnutki, Skice, Mustandid, Melnraksti,
        Juodraščiai, Taslaklar, Πρόχειρα, Προσχέδια, Черновики, Чернетки, Чернови, Нацрти, טיוטות,
        المسودات, پیش‌نویس‌ها, ड्राफ़्ट, แบบร่าง, ร่างจดหมาย, Thư nháp, Draf, 下書き, 草稿, 草稿箱,
        임시보관함""",
    "sent": """
        Sent, Sent Items, Sent Mail, Sent Messages, Gesendet, Gesendete Elemente,
        Gesendete Objekte, Envoyés, Éléments envoyés, Messages envoyés, Enviados,
        Elementos enviados, Enviats, Posta inviata, Inviata, Inviati, Itens Enviados, Enviadas,
        Verzonden, Verzonden items, Skickat, Sendt, Sendt post, Sendte elementer, Lähetetyt,
        Wysłane, Elementy wysłane, Odeslané, Odeslaná pošta, Odoslané, Elküldött,
        Elküldött elemek, Trimise, Poslano, Saadetud, Nosūtītās, Išsiųsti, Gönderilmiş Öğeler,
        Gönderilenler, Απεσταλμένα, Отправленные, Надіслані, Изпратени, Послато, נשלח,
        פריטים שנשלחו, العناصر المرسلة, البريد المرسل, ส่งแล้ว, Đã gửi, Terkirim, 送信済み,
        送信済みアイテム, 送信済みトレイ, 送信済みメール, 已发送, 已发送邮件, 已发邮件, 寄件備份,
        보낸편지함""",
    "unsure": "Unsure, Maybe Spam, Possible Spam, Probable Spam",
}
_MENTION = re.compile(
    r"spam|phish|\bscams?\b|спам|\bjunk(?:mail|box|folder)?\b|(?:not|no|learn|report)junk"
)
# People put spam for a filter to learn in a folder whose name has such a word, and none but these.
_REPORTING = re.compile(
    r"(?:re)?(?:learn|lern|train|teach|report|meld|signal|submit|confirm)(?:ing|ed|en|er|s|t)?"
    r"|missed|undetected|negatives?|mark(?:ed|ieren)?|\bis\b"
)
_BESIDE_REPORTING = re.compile(
    r"spam|junk|phish(?:ing)?|спам|(?:e ?)?mails?|inbox|folder|false|filter"
    r"|\b(?:as|als|comme|un|to|for|this|it|sa|a)\b|\s"
)
_DENIAL = re.compile(
    r"\b(?:no[nt]?|kein|nicht|pas|un) ?(?:spam|junk)|\b(?:not|ham|good|innocent|legit|clean)\b"
    r"|positive|white ?list"
)
# Takeout writes the unread state as a label, in the account's language.
_UNREAD = """
    Unread, Ungelesen, Non lus, Non lu, No leídos, No leído, No llegits, Da leggere, Non letti,
    Non letto, Não lidas, Não lida, Não lidos, Não lido, Ongelezen, Oläst, Olästa, Ulæst, Ulæste,
    Ulest, Uleste, Lukemattomat, Lukematon, Nieprzeczytane, Nepřečtené, Neprečítané, Olvasatlan,
    Necitite, Neprebrano, Nepročitano, Okunmamış, Okunmadı, Μη αναγνωσμένα, Непрочитанные,
    Непрочитані, Непрочетени, לא נקראו, غير مقروءة, ยังไม่ได้อ่าน, Chưa đọc, Belum dibaca, 未読, 未读,
    未讀, 未讀取, 읽지 않음"""


def role_of_name(name: str) -> Role | None:
    """The role that a name suggests.

    Case, punctuation and numbers, as in spam-2024, don't count.
    """
    return _roles().get(_plain(name)) or _role_by_mention(name)


def role_of_folder(path: str) -> Role | None:
    """A folder's role, by any level of its name as IMAP servers spell it.

    Examples are .INBOX.Trash.old and Junk.mbox.
    """
    levels = re.split(r"[./]", re.sub(r"&([A-Za-z0-9+,]+)-", _decode_imap_run, path))
    roles = {role for level in levels if (role := role_of_name(level))}
    if _role_by_mention(" ".join(levels)) == "not junk":
        return "not junk"
    if "unsure" in roles:
        return "unsure"
    return min(roles, key=get_args(Role).index, default=None)


def is_for_reporting(name: str) -> bool:
    """Whether people put spam there for a filter to learn, as in "Report Spam"."""
    return _role_by_mention(name) == "junk"


def fits_label(role: Role | None, is_spam: bool) -> bool:
    """Whether mail found under that role can be taken for the label of the tree around it."""
    return role in ((None, "junk", "about junk") if is_spam else (None, "sent"))


def means_unread(label: str) -> bool:
    return _plain(label) in _unread_labels()


def _role_by_mention(name: str) -> Role | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", name).casefold()
    if not _MENTION.search(words):
        return None
    if _DENIAL.search(words):
        return "not junk"
    rest, found = _REPORTING.subn(" ", _BESIDE_REPORTING.sub(" ", words))
    return "junk" if found and not rest.strip() else "about junk"


@cache
def _roles() -> dict[str, Role]:
    return {_plain(name): role for role, names in NAMES.items() for name in names.split(",")}


@cache
def _unread_labels() -> frozenset[str]:
    return frozenset(map(_plain, _UNREAD.split(",")))


def _plain(name: str) -> str:
    return "".join(filter(str.isalpha, normalize("NFC", name).casefold()))


def _decode_imap_run(run: re.Match[str]) -> str:
    return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7", "replace")
