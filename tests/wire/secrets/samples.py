"""Texts with and without secrets. A secret stands between ⟦ and ⟧, and all of them are made up."""

# ruff: noqa: RUF001

import re

# Keys are put together here, so that no scanner takes this file for a leak.
BODY = "Ab3dEf6hIj9lMn2pQr5tUv8xYz1bCd4fGh7j"
HEX = "3f2a9c0d1e4b5a69" * 2
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
_PARTS = {
    "§": "⟦" + "Tr0ub4" + "dor-9x⟧",
    "<BODY>": BODY,
    "<HEX>": HEX,
    "<BEGIN>": BEGIN,
    "<END>": END,
    "<ESC>": "\x1b",
    "<CR>": "\r",
    "<>": "",
}


def _lines(text):
    for short, part in _PARTS.items():
        text = text.replace(short, part)
    return [line.replace("⏎", "\n") for line in text.strip().split("\n")]


def clear(sample):
    return re.sub("[⟦⟧]", "", sample)


def masked(sample):
    return re.sub("(?s)⟦.*?⟧", "[masked]", sample)


SHAPES = _lines(r"""
key ⟦sk-ant-api03-<BODY>⟧ ok
⟦sk-proj-<BODY>⟧
⟦ghp_<BODY>⟧, ⟦github_pat_<BODY>⟧.
⟦sk_live_<BODY>⟧
⟦AKIA<>ABCDEFGH23456789⟧
⟦xoxb-<>1234567890-abcdef⟧
⟦xapp-<>1-A0<BODY>⟧
⟦eyJ<BODY>.eyJ<BODY>.<BODY>⟧
⟦AIza<>Ab3dEf6hIj9lMn2pQr5tUv8xYz1bCd4fGh7⟧
⟦SG.<BODY>.<BODY>⟧
⟦hvs.<BODY>⟧ ⟦dop_v1_<HEX><HEX>⟧ ⟦dapi<HEX>⟧ ⟦shpat_<HEX>⟧
⟦hf_<>abcdefghijklmnopqrstuvwxyzabcdefgh⟧
⟦pypi-<BODY>⟧ ⟦glrt-<BODY>⟧ ⟦ya29.<BODY>⟧ ⟦gsk_<BODY>⟧
https://api.telegram.example/bot123456789:⟦AA<>3dEf6hIj9lMn2pQr5tUv8xYz1bCd4fGh7⟧/getMe
https://hooks.slack.com/services/⟦T000/B000/<BODY>⟧
a⏎⟦<BEGIN>⏎<BODY>⏎<BODY>==⏎<END>⟧⏎b
a⏎⟦<BEGIN>⏎<BODY>⏎<BODY>⟧
⟦<BEGIN>⏎<BODY>⟧⏎the file was cut here
$ tail id_rsa⏎⟦<BODY>⏎<BODY>⏎Zg==⏎<END>⟧
⟦<BEGIN>⏎     2	<BODY>⏎     3	<BODY>⟧
⟦<BEGIN>⏎Proc-Type: 4,ENCRYPTED⏎DEK-Info: AES-128-CBC,00⏎⏎<BODY>⏎<END>⟧
{"pem": "⟦<BEGIN>\n<BODY>\n<END>⟧\n"}
""")

ENCODED = _lines(r"""
<ESC>[32m⟦ghp_<BODY>⟧<ESC>[0m
<ESC>[01;31m<ESC>[K⟦ghp_<ESC>[m<ESC>[K<BODY>⟧
<ESC>[1mDB_PASSWORD<ESC>[0m=<ESC>[33m§<ESC>[0m
<ESC>[34m"token"<ESC>[0m<ESC>[1m:<ESC>[0m <ESC>[32m"§"<ESC>[0m
{"out": "\u001b[32m⟦sk-<BODY>⟧\u001b[0m"}
b'\x1b[1mpassword:\x1b[0m §\r\n'
{"out": "line\n⟦sk-<BODY>⟧\nDB_PASS=§\nDB_HOST=db"}
{"out": "{\"log\": \"a\\n⟦AKIA<>ABCDEFGH23456789⟧\\n\", \"password\": \"§\"}"}
{"url": "postgres:\/\/app:§@db\/x?sslmode=require\u0026password\u003d§"}
{"user": "\u5bc6\u7801\u662f§"}
{"password": "⟦ab\"cd\\9⟧"}
token: §<CR>done
<ESC>]8;;https://x.example/?token=§<ESC>\link<ESC>]8;;<ESC>\ done
⟦ghp_Ab3d<ESC>]0;title<ESC>\<BODY>⟧
İİİ password=§
https://x.example/?next=%2Fa%3Faccess_token%3D§
""")

ASSIGNMENTS = _lines(r"""
export DB_PASSWORD=⟦swordfish⟧; run
DB_HOST=db⏎DB_PASS=§⏎DB_PORT=5432
PGPASSWORD=⟦swordfish⟧ psql -h db
MYSQL_PWD=⟦a&b;c(d9⟧
SMTP_PW=⟦swordfish⟧
ADMIN_PASSWORD=⟦12345678⟧
SECRET_KEY_BASE=⟦<HEX>⟧
STRIPE_KEY=⟦<HEX>⟧
API_KEY_STRIPE=§
NEXTAUTH_SECRET=§
CURSOR_API_KEY=§
PAGERDUTY_TOKEN=§
page_access_token: §
aws_secret_access_key = ⟦<BODY>/<BODY>⟧
password      =     "§"
password	:	§
password = ⟦swordfish⟧
db:⏎  password: ⟦swordfish⟧⏎  port: 5432
password: "⟦correct horse battery staple⟧"
password: |⏎  §⏎port: 1
Password:⏎§
POSTGRES_PASSWORD: ⟦mysecretpassword⟧
password = "⟦super_secret_password⟧"
CURSOR_TOKEN=§
DB_PASS=⟦ab(cd9⟧
spring.datasource.password=⟦swordfish⟧
api_key: str = "§"
password: Optional[str] = '⟦swordfish⟧'
token: str | None = "§"
const apiKey: string = `§`;
let password: &'static str = "§";
var dbPassword string = "§"
char password[] = "§";
password := "§"
'password' => '§',
$env:API_TOKEN = "§"
os.environ["DB_PASSWORD"] = "§"
os.getenv("DB_PASSWORD", "§")
process.env.API_KEY || "§"
define('DB_PASSWORD', '§');
${DB_PASSWORD:-§}
if password == "§":
config.setPassword("§");
password = SecretStr("§")
connect(user="app", password="⟦swordfish⟧", port=5432)
{"api_key": "⟦swordfish⟧"}
password = ⟦12345678⟧
pin: ⟦4821⟧
api_keys = ["§", "⟦<BODY>⟧"]
"passwords": [⏎  "⟦swordfish⟧",⏎  "§"⏎]
api_keys:⏎  - §⏎  - ⟦<BODY>⟧⏎port: 1
requests.get(url, auth=("ann", "⟦swordfish⟧"))
**Password:** §
| api key | x |⏎| password | § |
Passwort: §
пароль=§
密码：§
ENV DB_PASSWORD §
aws configure set aws_secret_access_key ⟦<BODY>⟧
//registry.example/:_authToken=§
{"auths": {"r.example": {"auth": "⟦dXNlcjpwYXNzd29yZDE=⟧"}}}
client-key-data: ⟦<BODY>⟧
requirepass ⟦swordfish⟧
machine h.example login ann password ⟦swordfish⟧
machine h.example⏎  login ann⏎  password ⟦swordfish⟧
<password>⟦swordfish⟧</password>
<wsse:Password Type="text">§</wsse:Password>
<apiKey><![CDATA[§]]></apiKey>
<add key="ClearTextPassword" value="§" />
<property><name>db.password</name><value>§</value></property>
<input type="password" name="p" value="§">
- name: DB_PASSWORD⏎  value: ⟦swordfish⟧⏎- name: DB_HOST⏎  value: db
- name: API_TOKEN⏎  value: "§"
{"name": "DB_PASSWORD", "value": "§"}
{"name":"DB_PASSWORD","value":"§"}
{"value": "§", "name": "DB_PASSWORD"}
<entry key="db.password">§</entry>
variable "db_password" {⏎  default = "§"⏎}
args:⏎  - --password⏎  - §
api_key: str = Field(default="§")
builder.user("ann").password("§")
ParameterKey=DBPassword,ParameterValue=§
apiVersion: v1⏎data:⏎  url: ⟦cG9zdGdyZXM=⟧⏎  b: ⟦YWRtaW4=⟧⏎kind: Secret⏎metadata:⏎  name: db
Server=db;User Id=sa;Password=§;Encrypt=true
Driver={SQL};UID=sa;PWD=§;
AccountName=a;AccountKey=⟦<BODY>+/==⟧;EndpointSuffix=core
host=db user=app password=⟦swordfish⟧ dbname=shop
jdbc:mysql://db:3306/x?user=app&password=⟦swordfish⟧&ssl=true
https://x.example/v1?key=§&page=2
https://x.example/b?sv=2020&sig=⟦<BODY>%3D⟧&se=2030
https://x.example/o?X-Amz-Expires=60&X-Amz-Signature=⟦<HEX>⟧
grant_type=password&username=ann&password=⟦swordfish⟧
-H 'Authorization: Bearer ⟦<BODY>⟧'
Authorization: Basic ⟦dXNlcjpwYXNz⟧
{"Authorization": "Token ⟦<HEX>⟧"}
-H "X-Api-Key: §" -H "PRIVATE-TOKEN: §"
Cookie: theme=dark; sid=⟦<BODY>⟧; csrftoken=§
Set-Cookie: session=§; Path=/; Domain=shop.example.org; HttpOnly
JSESSIONID=⟦<HEX>⟧
tool --password=⟦swordfish⟧ db
tool --password ⟦swordfish⟧ db
tool --client-secret '§' --api-key § --db-pass §
keytool -storepass ⟦changeit⟧ -list
java -Ddb.password=§ -jar app.jar
kubectl create secret generic db --from-literal=password=⟦swordfish⟧
["tool", "--token", "§", "--port", "80"]
""")

COMMANDS = _lines(r"""
mysql -u shop -p§ shop -e 'select 1'
docker exec db mysqldump -uroot -p'⟦sword fish⟧' shop
mysql -h db \⏎  -p⟦swordfish⟧ shop
subprocess.run(["mysql", "-u", "shop", "-p§"])
['sshpass', '-p', '§', 'ssh', '-p', '22', 'host']
sshpass -p ⟦swordfish⟧ ssh -p 22 host
redis-cli -h cache -p 6379 -a § ping
redis-cli AUTH §
mongosh -u app -p ⟦swordfish⟧ --port 27017
docker login -u ann -p ⟦swordfish⟧ r.example
az login --service-principal -u id -p §
sqlcmd -S db -U sa -P "§"
ldapsearch -D cn=admin -w § -b dc=example
curl -u ann:⟦swordfish⟧ https://x.example
curl -su "ann:§" https://x.example
curl --user=ann:§ https://x.example
curl -u ⟦<BODY>⟧: https://x.example
curl -b 'sid=§' https://x.example
http -a ann:§ x.example
smbclient //h/share -U ann%§
unzip -P § a.zip && 7z x -p§ b.7z
openssl pkcs12 -passin pass:⟦swordfish⟧ -in a.p12
sqlplus scott/⟦tiger⟧@orcl
htpasswd -bc .htpasswd ann §
rabbitmqctl add_user ann §
gh secret set DEPLOY --body "§"
ConvertTo-SecureString "§" -AsPlainText -Force
net user ann § /add
unheard-of -u ann -p § list
unheard-of --user ann:§ list
""")

SYNTAXES = _lines(r"""
postgres://app:⟦p@ss:w0rd⟧@db:5432/x
redis://:⟦hunter⟧@cache
amqp://app:⟦ab/cd+9x⟧@mq/
https://⟦<HEX>⟧@git.example/a.git
app:§@tcp(db:3306)/shop
jdbc:oracle:thin:scott/⟦tiger⟧@db:1521:x
CREATE USER 'a'@'%' IDENTIFIED BY '⟦swordfish⟧';
alter user a identified with mysql_native_password by '§';
CREATE ROLE app WITH LOGIN PASSWORD '⟦swordfish⟧';
alter user app with encrypted password '§';
SET PASSWORD FOR 'a'@'h' = '§';
INSERT INTO users (id, password, city) VALUES (1, '§', 'Oslo'), (2, '⟦swordfish⟧', 'Rome');
username admin password 0 §
HTTPBasicAuth("ann", "⟦swordfish⟧")
smtp.login(user, "§")
page.fill("#password", "⟦swordfish⟧")
page.getByLabel('Password').fill('§')
echo "ann:§" | sudo chpasswd
echo § | docker login -u ann --password-stdin
echo '⟦swordfish⟧' | sudo -S ls
db:5432:shop:app:⟦swordfish⟧
use bearer ⟦<BODY>⟧.
""")

SENTENCES = _lines(r"""
My password is § and you must not save it.
my password is ⟦swordfish⟧.
The password for the staging database is §.
The wifi password is "⟦blue moon rising⟧", by the way.
Log in as ann with password §, then pay.
I changed the password to §
Here is my password: §
The password's §
Use § as the password.
The passphrase is ⟦correct-horse-battery-staple⟧
My password is ⟦19870412⟧.
The credentials are ann / §
Log in with ann:§
Salasanani on §
My PIN is ⟦4821⟧.
my API key is ⟦<HEX>⟧
The token is ⟦<BODY>⟧.
Mein Passwort lautet §.
Mein Passwort ist ⟦Sonnenblume⟧.
Das Datenbankpasswort für den Server ist §
Mon mot de passe est « § ».
Mi contraseña es §, gracias
A minha senha é §
La mia password è §
Mijn wachtwoord is §
Moje hasło to §
Şifrem § olarak ayarlandı
Мой пароль от почты — §.
我的密码是§，请不要保存。
パスワードは§です。
비밀번호는 §입니다.
كلمة المرور هي §
मेरा पासवर्ड § है
Mật khẩu của tôi là §
""")

SECRETS = [*SHAPES, *ENCODED, *ASSIGNMENTS, *COMMANDS, *SYNTAXES, *SENTENCES]

ORDINARY = _lines(r"""
token = next_token()
token = tokens[0]
password = get_password()
password = getpass.getpass("Password: ")
password = input("Password: ") + "x"
password = request.form["password"]
password = os.environ.get("DB_PASSWORD", "")
self.password = password
    password = hashed
connect(user=user, password=password, token=args.token)
connect(password=pw1, api_key=settings.API_KEY)
login(password=secret_value)
const token = await auth.getToken();
def login(user: str, password: str, token: Token | None = None) -> None:
    password: SecretStr
  apiKey?: string;
__all__ = ["AccessToken", "OAuth2Credential", "x509_token_store"]
send(secret_key=s3_secret_access_key, api_key=None)[0]
if password:⏎    login()
fields = ["password1", "password2", "email"]
url = "password=" + password + "&a=1"
print(f"token={token}")
{"password": "This field is required."}
{"password": null, "token": "", "has_password": true}
max_tokens=100000000
"input_tokens": 1234567, "eos_token": "</s>"
PASSWORD=$DB_PASSWORD TOKEN=${TOKEN} SECRET=$(cat s) KEY=%KEY%
password: ${{ secrets.DB_PASSWORD }}
API_KEY=<your key> API_KEY=your_api_key_here PASSWORD=******
PASSWORD_FILE=/run/secrets/db PASSWORD_MIN_LENGTH=12
PWD=/home/ann/project2 OLDPWD=/tmp
private_key: ~/.ssh/id_ed25519
secretName: db-credentials-v2
- name: DB_PASSWORD⏎  valueFrom:⏎    secretKeyRef:⏎      name: db⏎      key: password
Password: required
PASS: test_login2 (0.12s)
--- PASS: TestLogin2 (0.00s)
tests/test_password.py:12: in test_reset
key = "user:1234" sort_key=created2 cache_key=<HEX>
{"key": "PROJ-1234", "Key": "reports/2024/q1.csv"}
next_page_token=<BODY> NextToken: <BODY>
https://x.example/v1?pageToken=<BODY>&cursor=<BODY>
{"continuation_token": "<BODY>", "idempotency_key": "<BODY>"}
session_id: 123e4567-e89b-12d3-a456-426614174000
commit <HEX>
image@sha256:<HEX><HEX>
task-0123456789abcdef0123456789
sk-learn-is-not-the-package-name hf_hub_download_with_retries npm_config_registry_url
openssl req -newkey rsa:2048 -keyout a.key
ssh -o PreferredAuthentications=password git@localhost
mkdir -p build/out2
docker run -u 1000:1000 -p 80:80 nginx
docker run -u root -p 127.0.0.1:8080:80/tcp nginx
docker run --name mysql -p 3306:3306 mysql
docker run --name mongo -p 27017:27017 mongo
docker run --name mysql -p3306:3306 mysql
ssh -p 22 ann@host
mysql -u root -p shop
mysql -P 3306 -h db && mkdir -pv out
psql -U app -p 5432 shop
redis-cli -p 6379 ping
git push -u origin main:release2
curl -u "$USER:$TOKEN" https://x.example
docker login -u ann --password-stdin
usage: tool [--password PASSWORD] [--token TOKEN]
Pass the --password flag, or --no-password when asked.
https://example.org:8080/@someone
git@github.com:ann/repo2.git
the bearer of bad news
Access denied for user 'root'@'localhost' (using password: YES)
FATAL: password authentication failed for user "app2"
[sudo] password for ann2024:
The password is incorrect.
My password is not working.
The password is too short, and the token is expired.
The password is stored in config/db2.yaml
The password must be at least 12 characters.
Password hashing uses argon2id.
Send the password reset link to ann99@example.org.
Reset the password for user ann_lee_1234.
The next page token is <BODY>.
Unexpected token '<' at line 12
The key is sha256.
Das Passwort ist falsch.
密码错误，请重试。
if line.startswith("<BEGIN>"):⏎    return True
HEX_PAT = "[0-9a-f]{1,4}" TOKEN = "[a-z_][a-z0-9_]*"
C:\new\table\keys.txt
""")
